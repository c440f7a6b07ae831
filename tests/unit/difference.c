/* Differences between made-up traces whose true change is known. */
#include "analysis/difference.h"

#include <criterion/criterion.h>

#include "random.h"

#define FUNCTIONS 6
#define NONE FUNCTIONS
#define SEEDS 50

struct side {
	struct trace_catalog catalog;
	struct own_times times;
};

struct workload {
	unsigned rounds, slower; /* the function that takes half as long again */
	const char *suffix;	 /* of each name */
};

static void side_deinit(struct side *side)
{
	own_times_deinit(&side->times);
	trace_catalog_deinit(&side->catalog);
}

/* Each function calls the next, so that a caller's total changes with its callee's own time. */
static void record(struct side *side, uint64_t *seed, struct workload workload)
{
	struct trace_event events[2 * FUNCTIONS];
	uint64_t now = 0;
	char name[32];

	own_times_init(&side->times, &side->catalog);
	trace_catalog_add_thread(&side->catalog, 1, "main");
	for (unsigned i = 0; i < FUNCTIONS; i++) {
		snprintf(name, sizeof(name), "f%u%s", i, workload.suffix ?: "");
		trace_catalog_add_method(
			&side->catalog,
			&(struct trace_method){ .text = { workload.suffix ?: "app", name, "()" } });
	}
	for (unsigned round = 0; round < workload.rounds; round++) {
		for (unsigned i = 0; i < FUNCTIONS; i++) {
			events[i] = (struct trace_event){ now, i, TRACE_ENTER };
			now += (500 + random_below(seed, 1000)) * (i == workload.slower ? 3 : 2);
		}
		for (unsigned i = 0; i < FUNCTIONS; i++)
			events[FUNCTIONS + i] = (struct trace_event){ now, 0, TRACE_EXIT };

		struct trace_sink sink = own_times_sink(&side->times);

		if (sink.take(sink.context, 0, events, ARRAY_SIZE(events)) < 0)
			cr_assert_fail();
	}
	cr_assert_eq(own_times_finish(&side->times), 0);
}

struct outcome {
	char first[32];
	size_t changes, conclusive, unmatched;
};

static struct outcome compare(uint64_t seed, struct workload old, struct workload new)
{
	CLEANUP(side_deinit) struct side before = { 0 };
	CLEANUP(side_deinit) struct side after = { 0 };
	CLEANUP(difference_deinit) struct difference difference = { 0 };

	record(&before, &seed, old);
	record(&after, &seed, new);
	cr_assert_eq(difference_init(&difference, &before.times, &after.times), 0);

	struct outcome outcome = { "", difference.changes.count, difference.conclusive,
				   difference.unmatched };

	if (outcome.changes)
		snprintf(outcome.first, sizeof(outcome.first), "%s",
			 difference.changes.items[0].name);
	return outcome;
}

Test(difference, the_function_whose_own_time_changed_is_first_whatever_the_load_and_the_build)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct workload plain = { 200 + 37 * (unsigned)seed % 400, NONE },
				slow = { 300, seed % FUNCTIONS, ".isra.0" };
		struct outcome outcome =
			seed % 2 ? compare(seed, plain, slow) : compare(seed, slow, plain);

		cr_assert_eq(outcome.first[1] - '0', (int)slow.slower);
		cr_assert_eq(outcome.changes, FUNCTIONS);
		cr_assert_eq(outcome.conclusive, 1);
	}
}

Test(difference, with_no_change_or_too_few_calls_nothing_is_conclusive)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		cr_assert_eq(compare(seed, (struct workload){ 300, NONE },
				     (struct workload){ 500, NONE })
				     .conclusive,
			     0);
		cr_assert_eq(compare(seed, (struct workload){ 2, NONE }, (struct workload){ 2, 1 })
				     .conclusive,
			     0);
	}
}

Test(difference, nameless_functions_of_two_builds_are_counted_and_not_compared)
{
	struct outcome outcome = compare(1, (struct workload){ 10, NONE, "+0x10" },
					 (struct workload){ 10, NONE, "+0x20" });

	cr_assert_eq(outcome.changes, 0);
	cr_assert_eq(outcome.unmatched, 2 * (size_t)FUNCTIONS);
}
