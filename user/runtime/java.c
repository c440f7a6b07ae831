/* HotSpot. One thread, the VM thread, stops all the others for a collection and leads it. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtimes.h"

/* The futex at which the stopped threads wait is its first member. */
#define BARRIER_SIZE 16
/* The map has one entry for all methods that have not been compiled. */
#define INTERPRETED "[interpreted methods]"

static bool is_in(struct module *module)
{
	return symbol_table_export(&module->symbols, "JVM_StartThread");
}

static int open_java(struct runtime *runtime, const struct target_memory *memory)
{
	struct address_range barrier = runtime_variable(
				     runtime, "_ZN20SafepointSynchronize13_wait_barrierE"),
			     keeps_frames = runtime_variable(runtime, "PreserveFramePointer");

	runtime->layout = (struct runtime_layout){
		.lock_start = barrier.size ? target_number(memory, barrier.start, 8) : 0,
		.pause_flag = runtime_variable(runtime, "_ZN20SafepointSynchronize6_stateE").start,
		.pausing_thread = "VM Thread"
	};
	if (barrier.size && !runtime->layout.lock_start)
		return true;
	runtime->layout.lock_size = barrier.size ? BARRIER_SIZE : 0;
	if (!runtime->layout.pause_flag)
		snprintf(runtime->problem, sizeof(runtime->problem),
			 "Java's pauses are not recognised, as %s has no symbols; install them",
			 runtime->module->name);
	else if (keeps_frames.size && !target_number(memory, keeps_frames.start, 1))
		snprintf(runtime->problem, sizeof(runtime->problem),
			 "the callers of compiled Java methods are missing; start java with "
			 "-XX:+PreserveFramePointer");
	return 0;
}

static bool is_in_class_library(const char *method)
{
	return text_starts_with(method, "java.") || text_starts_with(method, "javax.") ||
	       text_starts_with(method, "jdk.") || text_starts_with(method, "sun.") ||
	       text_starts_with(method, "com.sun.");
}

/* "long shop.Cart.total(int, boolean)". Stubs have names such as "StubRoutines (1)". */
static void name_generated(const char *entry, struct code_name *name)
{
	const char *method = strchr(entry, ' '), *parameters = strchr(entry, '(');

	*name = (struct code_name){ .function.signature = "()", .origin = CODE_RUNTIME };
	if (strcmp(entry, "Interpreter") == 0) {
		*name = (struct code_name){ .function = { INTERPRETED, "()" },
					    .origin = CODE_LIBRARY };
		return;
	}
	if (!method || !parameters || parameters < method || !text_ends_with(entry, ")") ||
	    !memchr(method, '.', (size_t)(parameters - method))) {
		snprintf(name->function.name, sizeof(name->function.name), "%s", entry);
		return;
	}
	method++;
	snprintf(name->function.name, sizeof(name->function.name), "%.*s",
		 (int)(parameters - method), method);
	snprintf(name->function.signature, sizeof(name->function.signature), "%s", parameters);
	name->origin = is_in_class_library(method) ? CODE_LIBRARY : CODE_PROGRAM;
}

const struct language java_language = {
	.name = "Java",
	.is_in = is_in,
	.open = open_java,
	.name_generated = name_generated,
	.map_advice = "run 'jcmd PID Compiler.perfmap' just before recording",
	.map_is_snapshot = true,
	.traits =
		(const struct function_traits[]){
			{ INTERPRETED, TRAIT_IS_MANY },
			{ "VM_Operation::evaluate", TRAIT_PAUSES },
			{ "SafepointSynchronize::begin", TRAIT_PAUSES },
			{ "JVM_GC", TRAIT_COLLECTS },
			{ "G1CollectedHeap::do_collection_pause", TRAIT_COLLECTS },
			{ "VM_G1", TRAIT_COLLECTS },
			{ "VM_GenCollect", TRAIT_COLLECTS },
			{ "VM_SerialGC", TRAIT_COLLECTS },
			{ "VM_SerialCollect", TRAIT_COLLECTS },
			{ "VM_ParallelGC", TRAIT_COLLECTS },
			{ "VM_ParallelCollect", TRAIT_COLLECTS },
			{ "VM_CollectFor", TRAIT_COLLECTS },
			{ "VM_Shenandoah", TRAIT_COLLECTS },
			{ "VM_Z", TRAIT_COLLECTS },
			{ "GangWorker::", TRAIT_BACKGROUND },
			{ "WorkerThread::run", TRAIT_BACKGROUND },
			{ "ConcurrentGCThread::run", TRAIT_BACKGROUND },
			{ "CompileBroker::compiler_thread_loop", TRAIT_BACKGROUND },
			{ "NMethodSweeper::sweeper_loop", TRAIT_BACKGROUND },
			{ "WatcherThread::run", TRAIT_BACKGROUND },
			{ NULL, 0 } },
};
