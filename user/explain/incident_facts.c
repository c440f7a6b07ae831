#include "explain/incident_facts.h"

#include <string.h>

#include "base/error.h"
#include "trace/vocabulary.h"

#define MAX_CALLEES 3
#define LEAST_CALLEE_PERCENT 10
#define MAX_SIDE_BRANCHES 2
#define LEAST_SIDE_BRANCH_PERCENT 15
#define FEWEST_SIDE_BRANCH_TICKS 3 /* fewer are chance */
#define MAX_FRAMES 128
/* A lesser cause is explained from this share of the time up. */
#define NOTABLE_PERCENT 20
#define NOTABLE_OVERHEAD_PERCENT 10

struct writer {
	struct occurrence_rules *rules;
	const struct evidence *evidence;
	struct incident *incident;
};

static uint64_t percent(uint64_t part, uint64_t whole)
{
	return (uint64_t)(100.0 * (double)MIN(part, whole) / (double)MAX(whole, 1) + 0.5);
}

static int add_text(const struct writer *writer, enum fact_kind kind, const char *text)
{
	return text ? incident_add_fact(writer->incident,
					(struct incident_fact){ .kind = kind, .text = text })
		    : 0;
}

static int add_cached(const struct writer *writer, enum fact_kind kind, uint64_t id)
{
	return add_text(writer, kind, text_cache_find(&writer->rules->texts, id));
}

/* Of a very deep stack, the innermost frames. */
static int add_frames(const struct writer *writer, enum fact_kind kind, uint32_t stack, size_t room)
{
	struct function_name name;

	if (stack == EMPTY_STACK || !room)
		return 0;

	const struct sampled_stack *node = &writer->rules->stacks.nodes.items[stack];

	TRY(add_frames(writer, kind, node->parent, room - 1));
	return add_text(writer, kind,
			labels_method(writer->rules->labels, node->label, &name).text.name);
}

/* `lines` is a stack of the other tree, and may be shorter than `frame`'s. */
static int add_source(const struct writer *writer, enum fact_kind kind, uint32_t frame,
		      uint32_t lines, size_t depth)
{
	const struct occurrence_rules *rules = writer->rules;
	const struct sampled_stack *node = &rules->stacks.nodes.items[frame];
	uint32_t at = sampled_stacks_cut(&rules->lines, lines, node->depth);
	struct method_text position = { 0 };
	struct function_name unused;
	struct trace_method function = labels_method(rules->labels, node->label, &unused);

	if (at != EMPTY_STACK && rules->lines.nodes.items[at].depth == node->depth &&
	    rules->lines.nodes.items[at].label)
		position = labels_method(rules->labels, rules->lines.nodes.items[at].label, &unused)
				   .text;
	if (!position.line && !trace_method_is_inlined(&function))
		return 0;
	return incident_add_fact(
		writer->incident,
		(struct incident_fact){ kind,
					.source = { depth, (uint64_t)position.line,
						    trace_method_is_inlined(&function) },
					.text = position.source });
}

static int add_sources(const struct writer *writer)
{
	const struct evidence *evidence = writer->evidence;
	struct occurrence_rules *rules = writer->rules;
	uint32_t lines;

	TRY(weighted_find_lines(evidence->inside, evidence->telling, &rules->stacks,
				evidence->stack, &rules->lines, &lines));
	for (size_t depth = 0; depth < writer->incident->stack.count; depth++)
		TRY(add_source(
			writer, FACT_SOURCE,
			sampled_stacks_cut(&rules->stacks, evidence->stack,
					   (uint32_t)(evidence->left_out_frames + depth + 1)),
			lines, depth));
	return 0;
}

static int add_own_source(const struct writer *writer, enum fact_kind kind, uint32_t stack,
			  uint32_t lines)
{
	const struct sampled_stack *nodes = writer->rules->stacks.nodes.items;
	uint32_t own = sampled_stacks_own_frame(&writer->rules->stacks, stack);

	if (own == EMPTY_STACK || nodes[stack].depth - nodes[own].depth >= MAX_FRAMES)
		return 0;
	return add_source(writer, kind, own, lines,
			  MIN(nodes[stack].depth, MAX_FRAMES) - 1 -
				  (nodes[stack].depth - nodes[own].depth));
}

/* "sort > compare", from the callee `first` down to `last`. */
static void spell_chain(const struct occurrence_rules *rules, uint32_t first, uint32_t last,
			FILE *out)
{
	const struct sampled_stack *node = &rules->stacks.nodes.items[last];
	struct function_name name;

	if (last != first) {
		spell_chain(rules, first, node->parent, out);
		fputs(" > ", out);
	}
	fputs(labels_method(rules->labels, node->label, &name).text.name, out);
}

static uint64_t share_of(const struct sampled_stacks *tree, uint32_t stack)
{
	return percent(tree->nodes.items[stack].weight,
		       tree->nodes.items[sampled_stacks_cut(tree, stack, 1)].weight);
}

/* The calls from `first` down to where most of `branch` is spent, with the share of `branch`. */
static int add_chain(const struct writer *writer, enum fact_kind kind, uint32_t first,
		     uint32_t branch)
{
	const struct sampled_stacks *tree = &writer->rules->stacks;
	char chain[1024] = "";
	FILE *out = fmemopen(chain, sizeof(chain) - 1, "w");

	if (!out)
		return fail_memory();
	spell_chain(writer->rules, first, sampled_stacks_follow_heaviest(tree, branch), out);
	fclose(out);
	return incident_add_fact(
		writer->incident,
		(struct incident_fact){ kind, .percent = share_of(tree, branch), .text = chain });
}

static int add_callees(const struct writer *writer)
{
	const struct sampled_stacks *tree = &writer->rules->stacks;
	uint32_t stack = writer->evidence->stack, callee = EMPTY_STACK;

	for (int i = 0; stack != EMPTY_STACK && i < MAX_CALLEES &&
			(callee = sampled_stacks_next_callee(tree, stack, callee)) &&
			share_of(tree, callee) >= LEAST_CALLEE_PERCENT;
	     i++)
		TRY(add_chain(writer, FACT_CALLEE, callee, callee));
	return 0;
}

/* The stack may hold little more than half of the time, and the rest can matter as much. */
static int add_side_branches(const struct writer *writer)
{
	const struct sampled_stacks *tree = &writer->rules->stacks;
	uint32_t stack = writer->evidence->stack, branch = EMPTY_STACK;

	for (int i = 0;
	     i < MAX_SIDE_BRANCHES &&
	     (branch = sampled_stacks_next_side_branch(tree, stack, branch)) &&
	     share_of(tree, branch) >= LEAST_SIDE_BRANCH_PERCENT &&
	     tree->nodes.items[branch].weight >= FEWEST_SIDE_BRANCH_TICKS * writer->rules->tick;
	     i++)
		TRY(add_chain(writer, FACT_ELSEWHERE, tree->nodes.items[branch].parent, branch));
	return 0;
}

/* Of running, only if most of that was in the kernel. */
static int add_kernel_stack(const struct writer *writer)
{
	const struct evidence *evidence = writer->evidence;
	struct sampled_stacks *tree = &writer->rules->stacks;
	uint64_t in_kernel = 0;

	sampled_stacks_clear_weights(tree);
	vec_for_each(each, &evidence->inside->list) {
		uint32_t stack = each->time->circumstances.kernel_stack;

		if (each->time->cause == evidence->cause && stack != EMPTY_STACK) {
			TRY(sampled_stacks_weigh(tree, stack, each->weight));
			in_kernel += each->weight;
		}
	}
	if (2 * in_kernel <= weighted_total(evidence->inside, evidence->cause))
		return 0;
	return add_frames(writer, FACT_KERNEL_FRAME, sampled_stacks_heaviest(tree), MAX_FRAMES);
}

static int add_thread(const struct writer *writer, enum fact_kind kind,
		      const struct other_thread *thread, uint64_t third)
{
	char name[THREAD_NAME_SIZE + 1];

	snprintf(name, sizeof(name), "%.*s", THREAD_NAME_SIZE, thread->name);
	return incident_add_fact(
		writer->incident,
		(struct incident_fact){ kind, .queue = { thread->pid, thread->tid, third },
					.text = name });
}

static const char *state_of(const struct culprit *culprit)
{
	if (culprit->is_deadlocked)
		return STATE_DEADLOCKED;
	return culprit->is_idle ? STATE_IDLE : cause_name(culprit->cause);
}

static int add_culprit(const struct writer *writer, const struct culprit *culprit)
{
	TRY(add_thread(writer, FACT_CULPRIT, &culprit->thread, culprit->thread.goroutine));
	TRY(add_text(writer, FACT_CULPRIT_STATE, state_of(culprit)));
	if (culprit->cause == CAUSE_BLOCKED) {
		TRY(add_text(writer, FACT_CULPRIT_SYSTEM_CALL,
			     labels_system_call(writer->rules->labels, culprit->wait_label)));
		TRY(add_text(writer, FACT_CULPRIT_PARK_REASON,
			     labels_park_reason(writer->rules->labels, culprit->wait_label)));
	}
	TRY(add_own_source(writer, FACT_CULPRIT_SOURCE, culprit->stack, culprit->lines));
	TRY(add_own_source(writer, FACT_RELEASE_SOURCE, culprit->release_stack,
			   culprit->release_lines));
	TRY(add_frames(writer, FACT_CULPRIT_FRAME, culprit->stack, MAX_FRAMES));
	TRY(add_cached(writer, FACT_CULPRIT_REQUEST, culprit->request));
	return add_frames(writer, FACT_RELEASE_FRAME, culprit->release_stack, MAX_FRAMES);
}

static uint64_t time_behind_culprit(const struct weighted_time *each)
{
	return *each->time->culprit.thread.name
		       ? each->weight + (each->time->start -
					 MIN(each->time->start, each->time->culprit.since))
		       : 0;
}

/* A thread that ended only a small part of the waiting is not to blame. */
static int add_holder(const struct writer *writer)
{
	const struct weighted_times *inside = writer->evidence->inside;
	const struct weighted_time *worst = inside->list.items;
	uint64_t in_all = 0;

	vec_for_each(each, &inside->list)
		if (time_behind_culprit(each) > time_behind_culprit(worst))
			worst = each;
	if (!worst || !time_behind_culprit(worst))
		return 0;
	vec_for_each(each, &inside->list)
		if (thread_key(&each->time->culprit.thread) ==
		    thread_key(&worst->time->culprit.thread))
			in_all += time_behind_culprit(each);
	if (percent(in_all, weighted_total(inside, CAUSE_BLOCKED)) < 2 * NOTABLE_PERCENT)
		return 0;
	if (worst->time->culprit.queue_length)
		TRY(add_thread(writer, FACT_QUEUE, &worst->time->circumstances.waker,
			       worst->time->culprit.queue_length));
	return add_culprit(writer, &worst->time->culprit);
}

static int add_wait(const struct writer *writer)
{
	const struct sampled_time *longest =
		weighted_longest(writer->evidence->inside, CAUSE_BLOCKED);

	if (!longest)
		return 0;
	TRY(add_text(writer, FACT_PARK_REASON,
		     labels_park_reason(writer->rules->labels, longest->wait_label)));
	TRY(add_cached(writer, FACT_FILE, longest->circumstances.file));
	TRY(add_cached(writer, FACT_PEER, longest->circumstances.peer));
	TRY(add_cached(writer, FACT_LOCK, longest->circumstances.lock));
	TRY(add_kernel_stack(writer));
	return add_holder(writer);
}

/* Several workers of one name count together. With `by_thread`, the one thread alone does. */
static uint64_t time_lost_to(const struct weighted_times *inside, const struct other_thread *rival,
			     bool by_thread)
{
	uint64_t total = 0;

	vec_for_each(each, &inside->list) {
		const struct circumstances *turn = &each->time->circumstances;

		if (each->time->cause == CAUSE_RUNNABLE && !turn->rival_is_tracer &&
		    (!rival || (by_thread ? turn->rival.tid == rival->tid
					  : turn->rival.pid == rival->pid ||
						    strncmp(turn->rival.name, rival->name,
							    THREAD_NAME_SIZE) == 0)))
			total += MIN(turn->rival_ns, each->weight);
	}
	return total;
}

static const struct other_thread *find_rival(const struct weighted_times *inside)
{
	const struct other_thread *worst = NULL;
	uint64_t most = 0, all = time_lost_to(inside, NULL, false);
	/* One that had most of the time turns up among any few dozen waits. */
	size_t step = inside->list.count / 61 | 1;

	for (size_t i = 0; i < inside->list.count; i += step) {
		const struct other_thread *rival = &inside->list.items[i].time->circumstances.rival;
		uint64_t lost = *rival->name ? time_lost_to(inside, rival, true) : 0;

		if (lost > most && 2 * time_lost_to(inside, rival, false) > all) {
			most = lost;
			worst = rival;
		}
	}
	return 10 * all >= weighted_total(inside, CAUSE_RUNNABLE) ? worst : NULL;
}

/* A rival that is traced too has samples of its own. */
static int add_rival(const struct writer *writer)
{
	const struct weighted_times *inside = writer->evidence->inside;
	const struct other_thread *rival = find_rival(inside);
	AUTO_VEC struct weighted_times turns = { 0 };

	if (!rival)
		return 0;

	const struct activity *activity = activities_find(&writer->rules->activities, rival);

	for (size_t i = 0; activity && i < activity->times.count; i++) {
		const struct sampled_time *time = &activity->times.items[i];

		if (time->cause == CAUSE_RUNNING &&
		    time->start >= inside->list.items[0].time->start &&
		    time->end <= vec_last(&inside->list)->time->end)
			TRY(vec_push(&turns.list,
				     (struct weighted_time){ time, time->end - time->start }));
	}
	TRY(weighted_weigh_stacks(&turns, CAUSE_RUNNING, &writer->rules->stacks));
	return add_culprit(
		writer, &(struct culprit){ .thread = *rival,
					   .cause = CAUSE_RUNNING,
					   .stack = sampled_stacks_heaviest(&writer->rules->stacks),
					   .request = weighted_request(&turns).request });
}

static int add_quota(const struct writer *writer)
{
	const struct sampled_time *longest =
		weighted_longest(writer->evidence->inside, CAUSE_THROTTLED);

	if (!longest || !longest->circumstances.quota_ns)
		return 0;
	return incident_add_fact(
		writer->incident,
		(struct incident_fact){ FACT_QUOTA,
					.quota = { longest->circumstances.quota_ns,
						   longest->circumstances.period_ns },
					.text = text_cache_find(&writer->rules->texts,
								longest->circumstances.cgroup) });
}

static int add_stopper(const struct writer *writer)
{
	static const char *const names[] = { [STOPPED_BY_SIGNAL] = STOPPER_SIGNAL,
					     [STOPPED_BY_DEBUGGER] = STOPPER_DEBUGGER,
					     [STOPPED_BY_FREEZER] = STOPPER_FREEZER,
					     [STOPPED_BY_RUNTIME] = STOPPER_RUNTIME };
	const struct sampled_time *longest =
		weighted_longest(writer->evidence->inside, CAUSE_STOPPED);

	return longest && longest->circumstances.stopper < ARRAY_SIZE(names)
		       ? add_text(writer, FACT_STOPPER, names[longest->circumstances.stopper])
		       : 0;
}

static int add_split(const struct writer *writer)
{
	const uint64_t *by_cause = writer->evidence->by_cause, whole = writer->evidence->duration;
	struct incident_fact fact = {
		FACT_SPLIT,
		.split = { percent(by_cause[CAUSE_BLOCKED] + by_cause[CAUSE_STOPPED], whole),
			   percent(by_cause[CAUSE_RUNNABLE], whole),
			   percent(by_cause[CAUSE_THROTTLED], whole) }
	};

	if (fact.split.throttled_percent >= NOTABLE_PERCENT)
		TRY(add_quota(writer));
	return incident_add_fact(writer->incident, fact);
}

static int add_overhead(const struct writer *writer)
{
	uint64_t share =
		percent(writer->evidence->by_cause[CAUSE_TRACER], writer->evidence->duration);

	return share < NOTABLE_OVERHEAD_PERCENT
		       ? 0
		       : incident_add_fact(
				 writer->incident,
				 (struct incident_fact){ FACT_OVERHEAD, .percent = share });
}

/* An event loop that waits for more of a request is free to serve others. */
static bool blocks_event_loop(const struct writer *writer)
{
	const struct sampled_time *wait = weighted_longest(writer->evidence->inside, CAUSE_BLOCKED);

	if (writer->evidence->cause == CAUSE_BLOCKED &&
	    (!wait || wait->purpose >= PURPOSE_IN_REQUEST))
		return false;
	return is_mostly(writer->evidence, &writer->rules->stacks, TRAIT_EVENT_LOOP);
}

static int add_runtime(const struct writer *writer)
{
	const struct weighted_times *inside = writer->evidence->inside;
	const struct sampled_stacks *tree = &writer->rules->stacks;
	struct incident_fact fact = {
		FACT_RUNTIME,
		.runtime = { percent(weighted_with_trait(inside, tree, TRAIT_COLLECTS),
				     weighted_total(inside, ANY_CAUSE)),
			     blocks_event_loop(writer),
			     is_mostly(writer->evidence, tree, TRAIT_PAUSES) }
	};

	return fact.runtime.collecting_percent || fact.runtime.blocks_event_loop ||
			       fact.runtime.pauses_all_threads
		       ? incident_add_fact(writer->incident, fact)
		       : 0;
}

int incident_facts_add(struct occurrence_rules *rules, const struct evidence *evidence,
		       struct incident *incident)
{
	struct writer writer = { rules, evidence, incident };

	TRY(incident_add_fact(incident, (struct incident_fact){ FACT_THREAD_NAME,
								.goroutine = evidence->goroutine,
								.text = evidence->thread_name }));
	TRY(add_sources(&writer));
	if (evidence->cause == CAUSE_UNKNOWN || evidence->cause == CAUSE_TRACER)
		return 0;
	TRY(add_callees(&writer));
	TRY(add_side_branches(&writer));
	TRY(add_split(&writer));
	TRY(add_runtime(&writer));
	TRY(add_overhead(&writer));
	if (evidence->cause == CAUSE_RUNNING)
		return add_kernel_stack(&writer);
	if (evidence->cause == CAUSE_BLOCKED)
		return add_wait(&writer);
	return evidence->cause == CAUSE_RUNNABLE ? add_rival(&writer) : add_stopper(&writer);
}
