#include "explain/attribution.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "explain/frame_names.h"
#include "explain/incident_facts.h"

/* With fewer, where they fell inside a measured call is chance. */
#define FEW_SAMPLES 3
#define SHORTEST_LOOP (500 * MILLISECOND)
#define FEWEST_PAUSES 3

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

static int list_samples(const struct occurrence_finder *finder, const struct candidate *candidate,
			struct weighted_times *inside)
{
	vec_for_each(time, &finder->times) {
		uint64_t weight = weight_of(finder, time, candidate);

		if (weight)
			TRY(vec_push(&inside->list, (struct weighted_time){ time, weight }));
	}
	return 0;
}

/* The scheduler's totals are exact. The samples say how much of those was a stop or a quota. */
static void split_time(const struct weighted_times *inside, uint64_t unclaimed,
		       const struct time_spent *spent, uint64_t by_cause[CAUSES])
{
	uint64_t throttled = weighted_total(inside, CAUSE_THROTTLED),
		 delayed = throttled + weighted_total(inside, CAUSE_RUNNABLE),
		 runnable = spent->runnable, in_probes = 0;

	vec_for_each(each, &inside->list) {
		const struct circumstances *circumstances = &each->time->circumstances;

		/* A turn that tracer took is no evidence of anything in the target. */
		if (each->time->cause == CAUSE_TRACER && circumstances->rival_is_tracer)
			runnable -= MIN(runnable, each->weight);
		if (each->time->cause == CAUSE_TRACER && circumstances->is_in_probe)
			in_probes += each->weight;
	}
	by_cause[CAUSE_RUNNING] = unclaimed - MIN(unclaimed, spent->blocked + spent->runnable);
	by_cause[CAUSE_STOPPED] = MIN(weighted_total(inside, CAUSE_STOPPED), spent->blocked);
	by_cause[CAUSE_BLOCKED] = spent->blocked - by_cause[CAUSE_STOPPED];
	by_cause[CAUSE_THROTTLED] =
		(uint64_t)((double)runnable * ((double)throttled / (double)MAX(delayed, 1)));
	by_cause[CAUSE_RUNNABLE] = runnable - MIN(runnable, by_cause[CAUSE_THROTTLED]);
	/* The count of hits and the samples in traps tell of the same time. */
	by_cause[CAUSE_TRACER] = weighted_total(inside, CAUSE_TRACER) + spent->on_probes -
				 MIN(in_probes, spent->on_probes);
}

/* No scheduler counts for a goroutine, so its samples stand for all of its time, if they are
 * enough. */
static bool split_goroutine_time(const struct weighted_times *inside, uint64_t unclaimed,
				 uint64_t by_cause[CAUSES])
{
	uint64_t sampled = weighted_total(inside, ANY_CAUSE);

	for (enum cause cause = CAUSE_RUNNING; sampled && cause < CAUSES; cause++)
		by_cause[cause] = (uint64_t)((double)weighted_total(inside, cause) *
					     (double)unclaimed / (double)sampled);
	return 3 * sampled >= unclaimed;
}

/* Whether it mostly gave way to the target's other threads, as the parts of parallel work do. */
static bool shares_cpu_with_target(const struct occurrence_rules *rules,
				   const struct weighted_times *inside)
{
	uint64_t own = 0, all = 0;

	vec_for_each(each, &inside->list) {
		const struct circumstances *turn = &each->time->circumstances;
		uint64_t lost = each->time->cause == CAUSE_RUNNABLE ? turn->rival_ns : 0;

		all += lost;
		own += lost && activities_find(&rules->activities, &turn->rival) ? lost : 0;
	}
	return 2 * own > all;
}

static enum cause find_cause(const uint64_t by_cause[CAUSES], uint64_t unclaimed, bool shares_cpu)
{
	uint64_t delayed = by_cause[CAUSE_RUNNABLE] + by_cause[CAUSE_THROTTLED],
		 blocked = by_cause[CAUSE_BLOCKED] + by_cause[CAUSE_STOPPED];

	if (2 * by_cause[CAUSE_TRACER] > unclaimed)
		return CAUSE_TRACER;
	if (delayed > blocked &&
	    (shares_cpu && !by_cause[CAUSE_THROTTLED]
		     ? delayed > 2 * by_cause[CAUSE_RUNNING]
		     : delayed > by_cause[CAUSE_RUNNING] || is_delayed(delayed, unclaimed)))
		return by_cause[CAUSE_THROTTLED] > by_cause[CAUSE_RUNNABLE] ? CAUSE_THROTTLED
									    : CAUSE_RUNNABLE;
	if (by_cause[CAUSE_RUNNING] >= blocked)
		return CAUSE_RUNNING;
	return by_cause[CAUSE_STOPPED] > by_cause[CAUSE_BLOCKED] ? CAUSE_STOPPED : CAUSE_BLOCKED;
}

/* A thread is preempted wherever it happens to be, so then all samples say what it was doing. */
static enum cause cause_of_telling_samples(const struct weighted_times *inside, enum cause cause)
{
	return cause == CAUSE_RUNNABLE || cause == CAUSE_THROTTLED || !weighted_total(inside, cause)
		       ? ANY_CAUSE
		       : cause;
}

/* The part of the stack that ends with the candidate's function, or EMPTY_STACK. */
static uint32_t up_to_function(const struct sampled_stacks *tree, uint32_t stack, uint32_t function)
{
	while (stack != EMPTY_STACK && tree->nodes.items[stack].label != function &&
	       tree->nodes.items[stack].function != function)
		stack = tree->nodes.items[stack].parent;
	return stack;
}

static struct seen_frame measured_frame(const struct plan *plan, uint32_t index)
{
	const struct planned_function *function = &plan->functions.items[index];
	const char *name = function->symbol ? function->symbol->name : "";
	enum code_origin origin = runtime_code_origin(function->module, name, NULL);

	/* A library's function is measured only if the user chose it. */
	if (!function->module->file.is_go && !runtime_owns(function->module, name))
		origin = CODE_PROGRAM;
	else if (!*name)
		origin = CODE_LIBRARY;
	return (struct seen_frame){ .label = index,
				    .function = index,
				    .owner = frame_owner_of(origin) };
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
	named->work.function = nodes[sampled_stacks_own_frame(&rules->stacks, stack)].depth - 1;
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

static int find_stack(struct occurrence_finder *finder, const struct candidate *candidate,
		      struct evidence *evidence, uint32_t *samples)
{
	struct sampled_stacks *tree = &finder->rules->stacks;
	int count = weighted_weigh_stacks(evidence->inside, evidence->telling, tree);

	TRY(count);
	*samples = (uint32_t)count;
	evidence->stack = sampled_stacks_heaviest(tree);
	if (candidate->function == NO_FUNCTION)
		return 0;

	uint32_t call = up_to_function(tree, evidence->stack, candidate->function);

	if (call != EMPTY_STACK && (evidence->cause != CAUSE_RUNNING || count >= FEW_SAMPLES))
		return 0;
	*samples = 0;
	evidence->stack = call;
	sampled_stacks_clear_weights(tree);
	return call == EMPTY_STACK ? find_callers(finder, candidate, &evidence->stack) : 0;
}

static bool serves_request(const struct candidate *candidate, const struct weighted_times *inside)
{
	uint64_t serving = 0;

	vec_for_each(each, &inside->list)
		serving += each->time->circumstances.serves_request ? each->weight : 0;
	return candidate->serves_request || 2 * serving > weighted_total(inside, ANY_CAUSE);
}

/* A long call that serves no request and is made of several sleeps is a loop that paces itself.
 */
static bool is_pacing(const struct occurrence_rules *rules, const struct candidate *candidate,
		      const struct evidence *evidence)
{
	uint64_t for_work = 0;

	if (evidence->cause != CAUSE_BLOCKED || serves_request(candidate, evidence->inside) ||
	    candidate->end - candidate->start < SHORTEST_LOOP)
		return false;
	vec_for_each(each, &evidence->inside->list) {
		if (each->time->cause != CAUSE_BLOCKED)
			continue;
		if (each->time->purpose != PURPOSE_PAUSE)
			for_work += MAX(each->weight, rules->tick);
		else if (each->weight > evidence->duration / FEWEST_PAUSES)
			return false;
	}
	return 2 * for_work < evidence->by_cause[CAUSE_BLOCKED];
}

static void name_request(const struct occurrence_rules *rules, const struct candidate *candidate,
			 const struct weighted_times *inside, struct slow_work *work)
{
	struct request_texts served = weighted_request(inside);

	work->request = text_cache_find(&rules->texts, served.request ?: candidate->served.request);
	work->client = text_cache_find(&rules->texts, served.client ?: candidate->served.client);
	work->trace_parent = text_cache_find(&rules->texts,
					     served.trace_parent ?: candidate->served.trace_parent);
	work->serves_request = serves_request(candidate, inside);
}

static void weigh_causes(const struct occurrence_finder *finder, const struct time_spent *spent,
			 struct evidence *evidence)
{
	const struct weighted_times *inside = evidence->inside;
	bool is_known = true;

	if (finder->is_goroutine)
		is_known = split_goroutine_time(inside, evidence->duration, evidence->by_cause);
	else
		split_time(inside, evidence->duration, spent, evidence->by_cause);
	evidence->cause =
		is_known ? find_cause(evidence->by_cause, evidence->duration,
				      finder->is_goroutine ||
					      shares_cpu_with_target(finder->rules, inside))
			 : CAUSE_UNKNOWN;
	evidence->telling = cause_of_telling_samples(inside, evidence->cause);
}

/* Outside a request, a goroutine that waits in library code alone is mostly waiting for work. */
static bool is_background(const struct occurrence_finder *finder, const struct candidate *candidate,
			  const struct evidence *evidence)
{
	const struct sampled_stacks *tree = &finder->rules->stacks;
	uint32_t own = sampled_stacks_own_frame(tree, evidence->stack);
	bool is_call = candidate->function != NO_FUNCTION;

	if (serves_request(candidate, evidence->inside) || evidence->cause == CAUSE_STOPPED)
		return false;
	if (finder->is_goroutine &&
	    (own == EMPTY_STACK || tree->nodes.items[own].owner != OWNER_PROGRAM))
		return !is_call || evidence->cause != CAUSE_RUNNING;
	return !is_call && is_mostly(evidence, tree, TRAIT_BACKGROUND);
}

int attribute_occurrence(struct occurrence_finder *finder, const struct track *track,
			 const struct candidate *candidate, uint64_t unclaimed,
			 const struct time_spent *spent)
{
	struct occurrence_rules *rules = finder->rules;
	AUTO_VEC struct weighted_times inside = { 0 };
	struct evidence evidence = { .inside = &inside,
				     .duration = unclaimed,
				     .thread_name = track->name,
				     .goroutine = finder->thread.goroutine };
	CLEANUP(named_work_deinit)
	struct named_work named = {
		.work = { .occurrence = { .pid = track->pid,
					  .tid = track->tid,
					  .start = candidate->start,
					  .duration = candidate->end - candidate->start,
					  .uncertainty = candidate->uncertainty,
					  .is_lower_bound = candidate->is_lower_bound },
			  .probed_function =
				  candidate->function < FIRST_LABEL ? candidate->function + 1 : 0 }
	};
	struct incident *led;

	TRY(list_samples(finder, candidate, &inside));
	weigh_causes(finder, spent, &evidence);
	named.work.cause = evidence.cause;
	named.work.is_collection = is_mostly(&evidence, &rules->stacks, TRAIT_COLLECTS);
	if (is_pacing(rules, candidate, &evidence) ||
	    (candidate->is_endless && evidence.cause == CAUSE_RUNNING))
		return 0;
	TRY(find_stack(finder, candidate, &evidence, &named.work.occurrence.samples));
	if (is_background(finder, candidate, &evidence))
		return 0;
	if (evidence.cause == CAUSE_BLOCKED && weighted_longest(&inside, CAUSE_BLOCKED))
		named.work.system_call = labels_system_call(
			rules->labels, weighted_longest(&inside, CAUSE_BLOCKED)->wait_label);
	name_request(rules, candidate, &inside, &named.work);
	TRY(name_stack(rules, evidence.stack, &named));
	TRY(incidents_add(rules->incidents, &named.work, &led));
	if (!led)
		return 0;
	evidence.left_out_frames = named.work.function - led->function;
	return incident_facts_add(rules, &evidence, led);
}
