#include "explain/sampled_time.h"

#include "base/error.h"

static bool has_cause(const struct weighted_time *each, enum cause cause)
{
	return cause == ANY_CAUSE || each->time->cause == cause;
}

uint64_t weighted_total(const struct weighted_times *times, enum cause cause)
{
	uint64_t total = 0;

	vec_for_each(each, &times->list)
		total += has_cause(each, cause) ? each->weight : 0;
	return total;
}

const struct sampled_time *weighted_longest(const struct weighted_times *times, enum cause cause)
{
	const struct weighted_time *longest = NULL;

	vec_for_each(each, &times->list)
		if (has_cause(each, cause) && (!longest || each->weight > longest->weight))
			longest = each;
	return longest ? longest->time : NULL;
}

int weighted_weigh_stacks(const struct weighted_times *times, enum cause cause,
			  struct sampled_stacks *tree)
{
	int count = 0;

	sampled_stacks_clear_weights(tree);
	vec_for_each(each, &times->list) {
		if (has_cause(each, cause)) {
			TRY(sampled_stacks_weigh(tree, each->time->stack, each->weight));
			count++;
		}
	}
	return count;
}

int weighted_find_lines(const struct weighted_times *times, enum cause cause,
			const struct sampled_stacks *tree, uint32_t stack,
			struct sampled_stacks *lines, uint32_t *found)
{
	uint32_t depth = stack == EMPTY_STACK ? 0 : tree->nodes.items[stack].depth;

	sampled_stacks_clear_weights(lines);
	vec_for_each(each, &times->list)
		if (has_cause(each, cause) &&
		    sampled_stacks_cut(tree, each->time->stack, depth) == stack)
			TRY(sampled_stacks_weigh(
				lines, sampled_stacks_cut(lines, each->time->lines, depth),
				each->weight));
	*found = EMPTY_STACK;
	for (uint32_t next; (next = sampled_stacks_next_callee(lines, *found, EMPTY_STACK));)
		*found = next;
	return 0;
}

uint64_t weighted_with_trait(const struct weighted_times *times, const struct sampled_stacks *tree,
			     enum frame_trait trait)
{
	uint64_t total = 0;

	vec_for_each(each, &times->list)
		if (each->time->stack != EMPTY_STACK &&
		    tree->nodes.items[each->time->stack].traits & trait)
			total += each->weight;
	return total;
}

/* Boyer and Moore's majority vote. */
struct request_texts weighted_request(const struct weighted_times *times)
{
	struct request_texts leader = { 0 };
	uint64_t lead = 0;

	vec_for_each(each, &times->list) {
		struct request_texts served = each->time->circumstances.served;

		if (!served.request && (leader.request || !served.client))
			continue;
		if (!leader.request || served.request == leader.request) {
			lead = served.request ? lead + each->weight : 0;
			leader = served;
		} else if (each->weight > lead) {
			lead = each->weight - lead;
			leader = served;
		} else {
			lead -= each->weight;
		}
	}
	return leader;
}
