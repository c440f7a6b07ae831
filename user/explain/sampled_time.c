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
