#include "runtime/runtimes.h"

#include "base/text.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_starts_with(text, *prefixes))
			return true;
	return false;
}

bool runtime_owns(const struct module *module, const char *symbol)
{
	static const char *const allocators[] = { "libjemalloc.", "libtcmalloc", "libmimalloc.",
						  NULL };
	static const char *const v8[] = { "_ZN2v8", "_ZNK2v8", "Builtins_", NULL };
	static const char *const go[] = { "runtime.", "runtime/", "internal/", "type:",
					  "go:",      "gogo",	  "gosave_",   "callRet",
					  "setg_gcc", "_rt0_",	  NULL };

	if (module->file.is_go)
		return starts_with_any(symbol, go);
	return starts_with_any(module->name, allocators) || starts_with_any(symbol, v8);
}

bool runtime_is_interpreter(const struct module *module)
{
	static const char *const entries[] = { "_PyEval_EvalFrameDefault", "JNI_CreateJavaVM",
					       "ruby_run_node", "perl_run", "zend_execute" };

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (symbol_table_export(&module->symbols, entries[i]))
			return true;
	return false;
}
