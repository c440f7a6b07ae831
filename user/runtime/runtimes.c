#include "runtime/runtimes.h"

#include <string.h>

#include "base/text.h"
#include "binary/variables.h"
#include "runtime/go.h"

static const struct language *const languages[] = { &go_language, &python_language, &node_language,
						    &java_language };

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
	/* The names of its local assembly routines have no package. */
	static const char *const go[] = {
		"runtime.",	  "runtime/",  "internal/",	"type:",     "go:",
		"gogo",		  "gosave_",   "callRet",	"setg_gcc",  "_rt0_",
		"gcWriteBarrier", "debugCall", "aeshashbody",	"cmpbody",   "countbody",
		"countbytebody",  "indexbody", "indexbytebody", "memeqbody", NULL
	};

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

const struct language *language_find(struct module *module)
{
	for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
		if (languages[i]->is_in(module))
			return languages[i];
	return NULL;
}

unsigned runtime_traits(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(languages); i++)
		for (const struct function_traits *each = languages[i]->traits;
		     each && each->prefix; each++)
			if (text_starts_with(name, each->prefix))
				return each->traits;
	return 0;
}

/* Headers, templates and packages put a library's code into the program's file. */
static bool is_library_source(const char *file)
{
	static const char *const places[] = {
		"/usr/include/",  "/include/c++/",     "/lib/gcc/", "/lib/clang/",    "/rustc/",
		"/usr/src/rustc", "/.cargo/registry/", "/pkg/mod/", "_cgo_gotypes.go"
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (strstr(file, places[i]))
			return true;
	return false;
}

enum code_origin runtime_code_origin(const struct module *module, const char *symbol,
				     const char *file)
{
	if (module_is_runtime(module) || runtime_owns(module, symbol))
		return CODE_RUNTIME;
	if (module_is_system_library(module) || (file && is_library_source(file)) ||
	    (module->file.is_go && go_is_in_standard_library(symbol)))
		return CODE_LIBRARY;
	return CODE_PROGRAM;
}

struct address_range runtime_variable(const struct runtime *runtime, const char *name)
{
	struct address_range variable;

	if (!module_find_variable(runtime->module, name, &variable))
		return (struct address_range){ 0 };
	variable.start += runtime->bias;
	return variable;
}

uint64_t target_number(const struct target_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return memory->read(memory->context, address, &number, size) == size ? number : 0;
}
