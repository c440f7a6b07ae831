#include "explain/attribution.h"

#include <string.h>

#include "base/error.h"
#include "runtime/runtimes.h"

/* How much of the sample lies in the candidate and in no earlier occurrence. */
static uint64_t weight_of(const struct occurrence_finder *finder, const struct sampled_time *time,
			  const struct candidate *candidate)
{
	uint64_t start = MAX(time->start, candidate->start), end = MIN(time->end, candidate->end);

	/* A tick stands for the time after it, but was taken at its start. */
	if (end <= start || (time->cause == CAUSE_RUNNING && time->start < candidate->start))
		return 0;

	size_t next = vec_partition(&finder->claims, claim, claim->end <= start);

	return next < finder->claims.count && finder->claims.items[next].start <= start
		       ? 0
		       : end - start;
}

static uint64_t sampled_ns(const struct occurrence_finder *finder,
			   const struct candidate *candidate, enum cause cause)
{
	uint64_t total = 0;

	vec_for_each(time, &finder->times)
		total += time->cause == cause ? weight_of(finder, time, candidate) : 0;
	return total;
}

static enum cause find_cause(const struct occurrence_finder *finder,
			     const struct candidate *candidate, uint64_t unclaimed,
			     const struct time_spent *spent)
{
	uint64_t running = unclaimed - MIN(unclaimed, spent->blocked + spent->runnable);

	if (finder->is_goroutine)
		return CAUSE_UNKNOWN;
	if (2 * (sampled_ns(finder, candidate, CAUSE_TRACER) + spent->on_probes) > unclaimed)
		return CAUSE_TRACER;
	if (running >= spent->blocked && running >= spent->runnable)
		return CAUSE_RUNNING;
	return spent->blocked >= spent->runnable ? CAUSE_BLOCKED : CAUSE_RUNNABLE;
}

/* A thread is preempted wherever it happens to be, so then all samples say what it was doing. */
static int find_heaviest(struct occurrence_finder *finder, const struct candidate *candidate,
			 enum cause cause, uint32_t *stack, uint32_t *samples)
{
	struct sampled_stacks *tree = &finder->rules->stacks;
	bool takes_all = cause == CAUSE_RUNNABLE || !sampled_ns(finder, candidate, cause);

	*samples = 0;
	vec_for_each(time, &finder->times) {
		uint64_t weight =
			takes_all || time->cause == cause ? weight_of(finder, time, candidate) : 0;

		*samples += weight > 0;
		TRY(sampled_stacks_weigh(tree, time->stack, weight));
	}
	*stack = sampled_stacks_take_heaviest(tree);
	return 0;
}

/* The part of the stack that ends with the candidate's function, or EMPTY_STACK. */
static uint32_t up_to_function(const struct sampled_stacks *tree, uint32_t stack, uint32_t function)
{
	while (stack != EMPTY_STACK && tree->nodes.items[stack].label != function &&
	       tree->nodes.items[stack].function != function)
		stack = tree->nodes.items[stack].parent;
	return stack;
}

/* Go links its standard library into the program, so only a name tells the two apart. */
static bool is_in_go_library(const char *name)
{
	static const char *const packages[] = {
		"archive", "bufio",    "bytes",	   "compress", "container", "context",
		"crypto",  "database", "encoding", "errors",   "fmt",	    "hash",
		"html",	   "image",    "index",	   "io",       "iter",	    "log",
		"maps",	   "math",     "mime",	   "net",      "os",	    "path",
		"reflect", "regexp",   "slices",   "sort",     "strconv",   "strings",
		"sync",	   "syscall",  "text",	   "time",     "unicode",   "vendor",
	};
	size_t length = strcspn(name, "./");

	for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
		if (strlen(packages[i]) == length && strncmp(name, packages[i], length) == 0)
			return true;
	return false;
}

static struct seen_frame measured_frame(const struct plan *plan, uint32_t index)
{
	const struct planned_function *function = &plan->functions.items[index];
	const char *name = function->symbol ? function->symbol->name : "";
	struct seen_frame frame = { .label = index, .function = index, .owner = OWNER_PROGRAM };

	if (runtime_owns(function->module, name))
		frame.owner = OWNER_RUNTIME;
	else if (function->module->file.is_go && is_in_go_library(name))
		frame.owner = OWNER_LIBRARY;
	return frame;
}

/* For a call with no sample of its own: its callers in any other, or else those that were measured.
 */
static int find_callers(struct occurrence_finder *finder, const struct candidate *candidate,
			uint32_t *stack)
{
	struct sampled_stacks *tree = &finder->rules->stacks;
	bool is_checked = candidate->function >= FIRST_LABEL;

	*stack = EMPTY_STACK;
	for (size_t i = finder->times.count; i-- > 0 && *stack == EMPTY_STACK;) {
		const struct sampled_time *time = &finder->times.items[i];

		if (time->start >= candidate->start - candidate->uncertainty &&
		    time->start <= candidate->end)
			*stack = up_to_function(tree, time->stack, candidate->function);
	}
	if (*stack != EMPTY_STACK)
		return 0;
	if (is_checked)
		return sampled_stacks_descend(tree,
					      &(struct seen_frame){ .label = candidate->function,
								    .function = NO_FUNCTION },
					      stack);
	vec_for_each(call, &finder->open) {
		struct seen_frame frame =
			measured_frame(finder->rules->labels->plan, call->function);

		TRY(sampled_stacks_descend(tree, &frame, stack));
	}
	return 0;
}

static const char *find_system_call(const struct occurrence_finder *finder,
				    const struct candidate *candidate)
{
	const struct sampled_time *longest = NULL;
	struct function_name unused;

	vec_for_each(time, &finder->times)
		if (time->cause == CAUSE_BLOCKED &&
		    weight_of(finder, time, candidate) >
			    (longest ? weight_of(finder, longest, candidate) : 0))
			longest = time;
	if (!longest)
		return NULL;

	struct trace_method wait =
		labels_method(finder->rules->labels, longest->wait_label, &unused);

	return wait.wait.cause == WAIT_SYSTEM_CALL ? wait.wait.system_call : NULL;
}

/* The depth of the innermost frame among those that are most the program's own. */
static size_t find_function(const struct sampled_stacks *tree, uint32_t stack)
{
	const struct sampled_stack *best = NULL;

	for (; stack != EMPTY_STACK; stack = tree->nodes.items[stack].parent)
		if (!best || tree->nodes.items[stack].owner < best->owner)
			best = &tree->nodes.items[stack];
	return best ? best->depth - 1 : 0;
}

struct named_work {
	struct slow_work work;
	struct function_name *names;
};

static void named_work_deinit(struct named_work *named)
{
	vec_free(&named->work.stack);
	free(named->names);
}

static int name_stack(const struct occurrence_rules *rules, uint32_t stack,
		      struct named_work *named)
{
	const struct sampled_stack *nodes = rules->stacks.nodes.items;

	if (stack == EMPTY_STACK)
		return 0;
	named->work.function = find_function(&rules->stacks, stack);
	named->names = malloc(nodes[stack].depth * sizeof(*named->names));
	if (!named->names)
		return fail_memory();
	TRY(vec_cover(&named->work.stack, nodes[stack].depth - 1));
	for (; stack != EMPTY_STACK; stack = nodes[stack].parent) {
		size_t at = nodes[stack].depth - 1;

		named->work.stack.items[at] =
			labels_method(rules->labels, nodes[stack].label, &named->names[at]).text;
	}
	return 0;
}

int attribute_occurrence(struct occurrence_finder *finder, const struct track *track,
			 const struct candidate *candidate, uint64_t unclaimed,
			 const struct time_spent *spent)
{
	uint64_t duration = candidate->end - candidate->start;
	CLEANUP(named_work_deinit)
	struct named_work named = {
		.work = { .cause = find_cause(finder, candidate, unclaimed, spent),
			  .occurrence = { .pid = track->pid,
					  .tid = track->tid,
					  .start = candidate->start,
					  .duration = duration,
					  .uncertainty = candidate->uncertainty,
					  .is_lower_bound = candidate->is_lower_bound } }
	};
	uint32_t stack;

	TRY(find_heaviest(finder, candidate, named.work.cause, &stack,
			  &named.work.occurrence.samples));
	if (candidate->function != NO_FUNCTION &&
	    up_to_function(&finder->rules->stacks, stack, candidate->function) == EMPTY_STACK) {
		named.work.occurrence.samples = 0;
		TRY(find_callers(finder, candidate, &stack));
	}
	if (named.work.cause == CAUSE_BLOCKED)
		named.work.system_call = find_system_call(finder, candidate);
	TRY(name_stack(finder->rules, stack, &named));
	return incidents_add(finder->rules->incidents, &named.work);
}
