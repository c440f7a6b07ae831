/* Holds what a merger tells against simulated threads whose every call is known. */
#include "explain/merger.h"

#include <criterion/criterion.h>

#include "base/clock.h"
#include "random.h"

#define FUNCTIONS 8
#define PROBED 4 /* the first so many; the rest are muted */
#define START 1000
#define THRESHOLD 100
#define TICK 40
#define DEEPEST 12
#define address_at(depth) (0x100000 - 64 * (int64_t)(depth))

struct true_call {
	uint64_t start, end;
	uint32_t function, depth;
};

static struct {
	uint64_t seed, now, next_tick;
	int64_t highest;
	size_t stack[DEEPEST + 1], depth, decided;
	VEC(struct true_call) calls;
	struct history measured, merged;
	struct labels labels;
	struct function_state functions[FUNCTIONS];
	uint32_t label_of[FUNCTIONS];
	struct merger_rules rules;
	struct merger merger;
} world;

static void tear_down(void)
{
	merger_deinit(&world.merger);
	cr_assert_eq(world.rules.pending_frames, 0);
	labels_deinit(&world.labels);
	history_deinit(&world.measured);
	history_deinit(&world.merged);
	vec_free(&world.calls);
	memset(&world, 0, sizeof(world));
}

TestSuite(merger, .fini = tear_down);

static void begin(uint64_t seed)
{
	tear_down();
	world.seed = seed;
	cr_assert_eq(labels_init(&world.labels, NULL), 0);
	for (int i = 0; i < FUNCTIONS; i++) {
		world.functions[i].live_since = i < PROBED ? START : NOT_LIVE;
		labels_add(&world.labels,
			   &(struct trace_method){ METHOD_SAMPLED, { "app", "f", "()", NULL, i } },
			   &world.label_of[i]);
	}
	world.rules = (struct merger_rules){ &world.labels, world.functions, START, THRESHOLD };
	world.merger = (struct merger){ .rules = &world.rules, .awaits_first_stack = true };
	world.next_tick = START;
}

static bool one_in(uint64_t odds)
{
	return random_below(&world.seed, odds) == 0;
}

static struct true_call *call_at(size_t depth)
{
	return &world.calls.items[world.stack[depth]];
}

static void observe(enum sample_kind kind, uint64_t time, uint64_t end)
{
	struct observation observation = {
		kind, time, end, 0, end, .blocked_label = LABEL_RUNNABLE, .is_whole = !one_in(10)
	};

	for (size_t i = observation.is_whole ? 0 : random_below(&world.seed, world.depth);
	     i < world.depth; i++)
		vec_push(&observation.frames,
			 (struct seen_frame){ world.label_of[call_at(i)->function],
					      call_at(i)->function, address_at(i) });
	if (merger_add_stack(&world.merger, &observation) < 0)
		cr_assert_fail();
}

static void measure(uint64_t time, size_t depth, enum event_kind kind)
{
	vec_push(&world.measured.events,
		 (struct ring_event){ time, call_at(depth)->function, kind });
	vec_push(&world.measured.details, (struct event_detail){ address_at(depth) });
}

static bool has_frame(size_t depth)
{
	return call_at(depth)->function < PROBED && call_at(depth)->start >= START;
}

static void drain(void)
{
	uint64_t horizon = world.now;

	for (size_t i = world.depth; i-- > world.decided;)
		horizon = has_frame(i) ? call_at(i)->start : horizon;
	if (merger_emit(&world.merger, &world.measured, horizon, &world.merged) < 0)
		cr_assert_fail();
	world.measured.events.count = world.measured.details.count = 0;
}

static void pass_time(void)
{
	uint64_t end = world.now + 1 + random_below(&world.seed, 30);

	if (world.now >= START && one_in(40)) {
		end += THRESHOLD;
		observe(SAMPLE_WAIT, world.now + 1, end - 1);
		world.next_tick = end;
	}
	for (; world.next_tick < end; world.next_tick += TICK)
		if (world.next_tick > world.now)
			observe(SAMPLE_TICK, world.next_tick, world.next_tick + TICK);
	world.now = end;
	if (one_in(20))
		drain();
}

static void note_height(enum event_kind kind)
{
	size_t top = world.depth - 1;

	if (call_at(top)->function < PROBED && world.now >= START &&
	    address_at(top) > world.highest) {
		world.highest = address_at(top);
		measure(world.now, top, kind);
	}
}

static void run(void)
{
	world.stack[world.depth] = world.calls.count;
	vec_push(&world.calls, (struct true_call){ world.now, FOREVER,
						   (uint32_t)random_below(&world.seed, FUNCTIONS),
						   (uint32_t)world.depth });

	size_t top = world.depth++;

	note_height(EVENT_HIGH_OTHER);
	for (pass_time(); top < DEEPEST &&
			  (top ? !one_in(top < 4 ? 3 : 2) && world.now < 20000 : world.now < 20000);
	     pass_time())
		run();
	call_at(top)->end = world.now;
	note_height(EVENT_HIGH_EXIT);
	if (has_frame(top) && world.now - call_at(top)->start >= THRESHOLD) {
		if (world.decided <= top && !one_in(5))
			observe(SAMPLE_CALL, world.now, world.now);
		for (; world.decided <= top; world.decided++)
			if (has_frame(world.decided))
				measure(call_at(world.decided)->start, world.decided, EVENT_ENTRY);
		measure(world.now, top, EVENT_EXIT);
	}
	world.depth = top;
	world.decided = MIN(world.decided, top);
}

static bool is_true(const struct ring_event *entry, const struct ring_event *exit, bool is_measured)
{
	vec_for_each(call, &world.calls) {
		if (!is_measured && world.label_of[call->function] == entry->function &&
		    call->start <= exit->time && call->end >= entry->time)
			return true;
		if (is_measured && call->function == entry->function &&
		    (entry->kind == EVENT_ENTRY ? call->start == entry->time
						: call->start <= START && entry->time == START) &&
		    (exit->kind == EVENT_EXIT ? call->end == exit->time : call->end >= exit->time))
			return true;
	}
	return false;
}

struct tally {
	size_t exact, earlier, sampled;
};

static void check_told(struct tally *tally)
{
	const struct ring_event *open[4 * DEEPEST];
	size_t depth = 0, exact = 0, slow = 0;
	uint64_t time = START;

	vec_for_each(event, &world.merged.events) {
		if (event->time < time)
			cr_assert_fail("time goes back to %llu", event->time);
		time = event->time;
		if (event_begins_call(event)) {
			open[depth++] = event;
			continue;
		}

		if (depth == 0) {
			cr_assert_fail("an exit at %llu has no entry", event->time);
			return;
		}

		const struct ring_event *entry = open[--depth];
		bool is_measured = entry->function < FUNCTIONS,
		     is_sampled = entry->function >= world.label_of[0] &&
				  entry->function <= world.label_of[FUNCTIONS - 1];

		if (entry->function != event->function ||
		    ((is_measured || is_sampled) && !is_true(entry, event, is_measured)))
			cr_assert_fail("%u from %llu to %llu is false", entry->function,
				       entry->time, event->time);
		exact += is_measured && entry->kind == EVENT_ENTRY && event->kind == EVENT_EXIT;
		tally->earlier += is_measured && entry->kind == EVENT_BEGAN_EARLIER &&
				  event->kind == EVENT_EXIT;
		tally->sampled += is_sampled;
	}
	vec_for_each(call, &world.calls)
		slow += call->function < PROBED && call->start >= START &&
			call->end - call->start >= THRESHOLD;
	cr_assert_eq(exact, slow);
	cr_assert_eq(depth, 0);
	tally->exact += exact;
}

Test(merger, measured_calls_stay_exact_and_nothing_is_inferred_that_did_not_run)
{
	struct tally tally = { 0 };

	for (uint64_t seed = 0; seed < 150; seed++) {
		begin(seed);
		run();
		drain();
		cr_assert_eq(merger_end(&world.merger,
					&(struct stack_ending){ .time = world.now +
									10 * (uint64_t)TICK },
					&world.merged),
			     0);
		check_told(&tally);
	}
	cr_assert(tally.exact > 3000 && tally.earlier > 100 && tally.sampled > 10000, "%zu %zu %zu",
		  tally.exact, tally.earlier, tally.sampled);
}

Test(merger, an_exit_that_arrives_after_the_probes_were_given_up_ends_nothing)
{
	struct observation unprobed = { SAMPLE_TICK, START + 200, START + 200 + TICK,
					.is_whole = true, .is_unprobed = true };

	begin(1);
	vec_push(&world.calls, (struct true_call){ .start = START + 100 });
	measure(START + 100, 0, EVENT_ENTRY);
	measure(START + 900, 0, EVENT_EXIT);
	cr_assert_eq(merger_add_stack(&world.merger, &unprobed), 0);
	cr_assert_eq(merger_emit(&world.merger, &world.measured, FOREVER, &world.merged), 0);
	cr_assert_eq(world.merger.open.count, 0);
	cr_assert_eq(world.merged.events.count, 2);
	cr_assert_eq(world.merged.events.items[1].kind, EVENT_END_UNKNOWN);
}
