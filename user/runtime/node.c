/* Node.js, and whatever else embeds V8. Its code keeps frame pointers, and a perf map names it. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtimes.h"

static bool is_in(struct module *module)
{
	return symbol_table_export(&module->symbols, "_ZN2v82V810GetVersionEv");
}

static int open_node(struct runtime *runtime, const struct target_memory *memory)
{
	(void)runtime, (void)memory;
	return 0;
}

/* Past the kind of code, and the sign that tells how far it was optimised. NULL if not a script's.
 */
static const char *skip_kind(const char *entry)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_starts_with(entry, kinds[i]))
			return entry + strlen(kinds[i]) + strspn(entry + strlen(kinds[i]), "~^+*'");
	return NULL;
}

/* Removes ":123" from the end. Returns the number, or 0 if there is none. */
static int cut_number(char *text)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

	if (!digits || digits > 9 || colon[1 + digits])
		return 0;
	*colon = '\0';
	return (int)strtol(colon + 1, NULL, 10);
}

/* "JS:*get total /srv/my app/cart.js:12:9". Both the name and the path can have spaces. */
static void name_generated(const char *entry, struct code_name *name)
{
	const char *function = skip_kind(entry);
	const char *space = !function ? NULL
			    : strstr(function, " file://") ?: strstr(function, " /")
							      ?: strrchr(function, ' ');

	*name = (struct code_name){ .function.signature = "()", .origin = CODE_RUNTIME };
	if (!space) {
		snprintf(name->function.name, sizeof(name->function.name), "%s", entry);
		return;
	}
	snprintf(name->function.name, sizeof(name->function.name), "%.*s%s",
		 (int)(space - function), function, space == function ? "(anonymous)" : "");
	snprintf(name->file, sizeof(name->file), "%s",
		 space + (text_starts_with(space, " file://") ? strlen(" file://") : 1));

	int last = cut_number(name->file);

	name->line = name->first_line = cut_number(name->file) ?: last;
	name->origin = text_starts_with(name->file, "node:") || strstr(name->file, "/node_modules/")
			       ? CODE_LIBRARY
			       : CODE_PROGRAM;
}

const struct language node_language = {
	.name = "JavaScript",
	.is_in = is_in,
	.open = open_node,
	.evaluator = "Builtins_InterpreterEntryTrampoline",
	.name_generated = name_generated,
	.map_advice = "start node with --perf-basic-prof --interpreted-frames-native-stack",
	.traits =
		(const struct function_traits[]){
			{ "v8::internal::Heap::CollectGarbage", TRAIT_COLLECTS },
			{ "v8::internal::Heap::PerformGarbageCollection", TRAIT_COLLECTS },
			{ "v8::internal::IncrementalMarking::Step", TRAIT_COLLECTS },
			{ "v8::internal::IncrementalMarking::Advance", TRAIT_COLLECTS },
			{ "Builtins_CEntry_", TRAIT_IS_STUB },
			{ "node::SpinEventLoop", TRAIT_EVENT_LOOP },
			{ "node::(anonymous namespace)::PlatformWorkerThread", TRAIT_BACKGROUND },
			{ "v8::platform::DefaultJobWorker::Run", TRAIT_BACKGROUND },
			{ "v8::internal::OptimizingCompileDispatcher::CompileTask",
			  TRAIT_BACKGROUND },
			{ NULL, 0 } },
};
