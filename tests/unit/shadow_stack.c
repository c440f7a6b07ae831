/*
 * Runs the BPF programs' own pairing and filtering code on simulated threads, and holds what comes
 * out against the calls that were really made.
 */
#include <criterion/criterion.h>

#include "collect/history.h"
#include "programs_settings.h"
#include "random.h"

#define FUNCTIONS 12
#define STACK_TOP 0x100000
#define FRAME_SIZE 64
#define NO_PARENT (-1)
#define FRAMES_BLOCK 0x400
#define RING_BLOCK 0x1000

static struct programs_settings config;
static struct trigger_state trigger_state;
static char *arena;
static struct thread_slot *the_slot;
static bool a_ring_is_free;
static struct function_state functions[FUNCTIONS];
static __u64 stack_memory[STACK_TOP / FRAME_SIZE + 1];

#define INLINE static inline
#define GLOBAL_FUNC static __attribute__((unused))
#define CPU_RETURN_ADDRESS_SIZE 8
#define cpu_order_memory() ((void)0)
#define slot_at(index) ((void)(index), the_slot)
#define arena_at(offset, size) ((void *)(arena + (offset)))
#define take_block(kind) ((kind) == BLOCK_STACK ? FRAMES_BLOCK : a_ring_is_free ? RING_BLOCK : 0)
#define function_at(index) (&functions[index])
#define read_word(address) stack_memory[(address) / FRAME_SIZE]
#define return_trampoline() (~0ULL)
#define wake_drain() ((void)0)

#include "usual_cases.h"

struct true_call {
	uint64_t start, end; /* end is 0 while it runs */
	uint32_t function;
	int parent;
	bool returned;
};

static struct {
	uint64_t seed, now;
	bool disturbed; /* by muting, long jumps and tail calls */
	bool draining;
	int calls_left, jump_to_depth;

	VEC(struct true_call) calls;
	struct history seen;
} world;

static void begin(uint64_t seed, bool filter, uint64_t threshold, size_t ring_events)
{
	free(arena);
	arena = calloc(1, block_offset(RING_BLOCK) + ring_events * sizeof(struct ring_event));
	the_slot = arena_at(BLOCK_UNIT, 0);
	the_slot->block = 1;
	a_ring_is_free = true;
	config = (struct programs_settings){ .filter = filter,
					     .overwrites = !filter,
					     .threshold = threshold,
					     .ring_mask = ring_events - 1 };
	memset(functions, 0, sizeof(functions));
	world.seed = seed;
	world.now = 1;
	world.disturbed = false;
	world.draining = filter;
	world.jump_to_depth = INT32_MAX;
	world.calls.count = world.seen.events.count = 0;
}

static void tear_down(void)
{
	free(arena);
	vec_free(&world.calls);
	vec_free(&world.seen.events);
}

TestSuite(shadow_stack, .fini = tear_down);

static bool one_in(uint64_t odds)
{
	return random_below(&world.seed, odds) == 0;
}

static void drain(void)
{
	for (struct ring_event event; the_slot->tail < the_slot->head; the_slot->tail++) {
		slot_read_events(&(struct slot_memory){ arena, config }, the_slot, the_slot->tail,
				 1, &event);
		if (vec_push(&world.seen.events, event) < 0)
			cr_assert_fail();
	}
}

static void tick(void)
{
	world.now +=
		1 + (one_in(20) ? random_below(&world.seed, 400) : random_below(&world.seed, 3));
	if (world.draining && one_in(50))
		drain();
	if (world.disturbed && one_in(30)) {
		struct function_state *state = &functions[random_below(&world.seed, FUNCTIONS)];

		state->live_since = state->live_since == NOT_LIVE ? world.now
				    : one_in(3)			  ? NOT_LIVE
								  : state->live_since;
	}
}

static bool make_hit(uint32_t function, int depth, struct hit *hit)
{
	tick();
	*hit = (struct hit){ .time = world.now,
			     .frame_address = STACK_TOP - depth * FRAME_SIZE,
			     .function_address = 0x1000 + function,
			     .function = function };
	return functions[function].live_since != NOT_LIVE;
}

/* The general way has to do the usual cases too. */
static bool tries_usual_case(void)
{
	return random_below(&(uint64_t){ world.now }, 4) != 0;
}

static int enter(uint32_t function, int depth, int parent)
{
	struct hit hit;

	if (make_hit(function, depth, &hit) && !(tries_usual_case() && usual_enter(the_slot, &hit)))
		shadow_enter(0, &hit);
	if (vec_push(&world.calls, (struct true_call){ world.now, 0, function, parent, false }) < 0)
		cr_assert_fail();
	return (int)world.calls.count - 1;
}

static void leave(int call, int depth)
{
	struct hit hit;

	if (make_hit(world.calls.items[call].function, depth, &hit) &&
	    !(tries_usual_case() && usual_exit(the_slot, &hit)))
		shadow_exit(0, &hit);
}

/* Each call comes from one of two sites, so the same return address turns up again and again. */
static void store_return_address(int depth, int parent)
{
	stack_memory[STACK_TOP / FRAME_SIZE - depth] =
		0x400000 + 16 * (parent == NO_PARENT ? 0 : world.calls.items[parent].function + 1) +
		one_in(2);
}

static void run(uint32_t function, int depth, int parent)
{
	int call = enter(function, depth, parent);
	struct hit hit;

	while (world.calls_left-- > 0 && depth < world.jump_to_depth &&
	       !one_in(depth < 6 ? 4 : 2)) {
		store_return_address(depth + 1, call);
		run((uint32_t)random_below(&world.seed, FUNCTIONS), depth + 1, call);
		if (depth == world.jump_to_depth) {
			world.jump_to_depth = INT32_MAX;

			/* What runs next writes over the stack that was left. */
			memset(stack_memory, 0,
			       (STACK_TOP / FRAME_SIZE - depth) * sizeof(stack_memory[0]));
		}
	}
	if (world.disturbed && depth && world.jump_to_depth == INT32_MAX && one_in(40)) {
		world.jump_to_depth = (int)random_below(&world.seed, (uint64_t)depth);
		make_hit(function, depth + 1, &hit);

		shadow_unwind(0, &hit, STACK_TOP - world.jump_to_depth * FRAME_SIZE - 8);
	}
	if (world.jump_to_depth == INT32_MAX && world.disturbed && one_in(4)) {
		uint32_t callee = (uint32_t)random_below(&world.seed, FUNCTIONS);
		bool computed = one_in(2);

		if (make_hit(function, depth, &hit))
			shadow_tail_call(0, &hit, computed ? NO_FUNCTION : callee,
					 computed ? 0x1000 + callee : 0);
		run(callee, depth, call);
	} else if (world.jump_to_depth == INT32_MAX) {
		leave(call, depth);
	}
	world.calls.items[call].end = world.now;
	world.calls.items[call].returned = world.jump_to_depth == INT32_MAX;
}

static void run_calls(int count)
{
	for (world.calls_left = count; world.calls_left-- > 0;) {
		store_return_address(0, NO_PARENT);
		run((uint32_t)random_below(&world.seed, FUNCTIONS), 0, NO_PARENT);
	}
}

static void finish(void)
{
	static struct slot_copy copy;
	struct slot_memory memory = { arena, config };
	struct stack_ending ending = { .time = world.now, .functions = functions };

	cr_assert(slot_copy(&memory, the_slot, &copy));
	while (ending.first_dead < copy.stack.depth &&
	       return_address_intact(&copy.stack, &copy.frames[ending.first_dead]))
		ending.first_dead++;
	cr_assert_eq(history_add_ring(&world.seen, &memory, the_slot, &copy), 0);
	cr_assert_eq(history_add_stack(&world.seen, &config, &copy, &ending), 0);
}

static int compare_events(const void *left, const void *right)
{
	return COMPARE(((const struct ring_event *)left)->time,
		       ((const struct ring_event *)right)->time);
}

/* The plain model: every call that lasted long enough, and nothing else. */
static void model(struct history *expected)
{
	vec_for_each(call, &world.calls) {
		if ((call->end ?: world.now) - call->start < config.threshold)
			continue;
		vec_push(&expected->events,
			 (struct ring_event){ call->start, call->function, EVENT_ENTRY, 0 });
		if (call->end)
			vec_push(&expected->events,
				 (struct ring_event){ call->end, call->function, EVENT_EXIT, 0 });
	}
	vec_sort(&expected->events, compare_events);
}

static void assert_matches_model(void)
{
	AUTO_VEC struct history expected = { 0 };

	model(&expected);
	cr_assert_gt(expected.events.count, 0);
	cr_assert_eq(world.seen.events.count, expected.events.count);
	cr_assert_arr_eq(world.seen.events.items, expected.events.items,
			 expected.events.count * sizeof(struct ring_event));
}

/* Leaves `depth` calls open, and returns the innermost. */
static int descend(int depth)
{
	int call = NO_PARENT;

	for (int i = 0; i < depth; i++) {
		store_return_address(i, call);
		call = enter((uint32_t)i % FUNCTIONS, i, call);
	}
	return call;
}

static void climb(int call, int depth)
{
	for (; depth-- > 0; call = world.calls.items[call].parent) {
		leave(call, depth);
		world.calls.items[call].end = world.now;
		world.calls.items[call].returned = true;
	}
}

Test(shadow_stack, the_filter_keeps_what_a_plain_model_keeps)
{
	for (uint64_t seed = 0; seed < 100; seed++) {
		begin(seed, true, seed * 7, MIN_DRAINED_RING);
		run_calls(seed % 10 ? 500 : 20000);
		descend((int)seed % 30);
		finish();
		assert_matches_model();
	}
}

static bool is_ancestor(int ancestor, int call)
{
	while (call != NO_PARENT && call != ancestor)
		call = world.calls.items[call].parent;
	return call == ancestor;
}

/* Returns how many calls were measured exactly. */
static size_t assert_nothing_is_invented(void)
{
	int open[MAX_DEPTH], depth = 0, last_entered = -1;
	size_t exact = 0;
	uint64_t time = 0;

	vec_for_each(event, &world.seen.events) {
		bool is_true = event->time >= time;

		time = event->time;
		if (event->kind == EVENT_ENTRY) {
			int index = (int)vec_partition(&world.calls, call, call->start < time);

			is_true &= index > last_entered && world.calls.items[index].start == time &&
				   world.calls.items[index].function == event->function &&
				   (!depth || is_ancestor(open[depth - 1], index));
			open[depth++] = last_entered = index;
		} else {
			const struct true_call *call = &world.calls.items[open[--depth]];

			is_true &= call->function == event->function &&
				   time - call->start >= config.threshold &&
				   (event->kind == EVENT_END_UNKNOWN
					    ? time <= call->end
					    : call->end == time && call->returned == (event->kind ==
										      EVENT_EXIT));
			exact += event->kind == EVENT_EXIT;
		}
		if (!is_true)
			cr_assert_fail("an event of kind %u for function %u at %llu is false",
				       event->kind, event->function, event->time);
	}
	cr_assert_eq(depth, 0);
	return exact;
}

Test(shadow_stack, muting_long_jumps_and_tail_calls_never_invent_or_double_a_call)
{
	uint64_t exact = 0, unknown_ends = 0;

	for (uint64_t seed = 0; seed < 200; seed++) {
		begin(seed, seed % 2, seed % 2 * seed, MIN_DRAINED_RING);
		world.disturbed = true;
		run_calls(1500);
		finish();
		exact += assert_nothing_is_invented();
		unknown_ends += the_slot->counters.unknown_ends;
	}
	cr_assert_gt(exact, 50000);
	cr_assert_gt(unknown_ends, 1000);
}

Test(shadow_stack, a_full_ring_loses_whole_calls_and_spares_the_undecided)
{
	begin(1, true, 1, MIN_DRAINED_RING);
	world.draining = false;
	run_calls(10000);

	int innermost = descend(100);

	cr_assert_gt(the_slot->counters.ring_full, 0);
	drain();
	climb(innermost, 100);
	finish();
	cr_assert_eq(assert_nothing_is_invented() + the_slot->counters.ring_full,
		     world.calls.count);
	cr_assert_eq(vec_last(&world.seen.events)[-199].time,
		     world.calls.items[innermost - 99].start);
}

Test(shadow_stack, calls_beyond_the_depth_limit_are_counted_and_the_rest_pair_up)
{
	for (int filter = 0; filter <= 1; filter++) {
		begin(2, filter, filter, MIN_DRAINED_RING);
		climb(descend(MAX_DEPTH + 50), MAX_DEPTH + 50);
		run_calls(100);
		finish();
		cr_assert_eq(the_slot->counters.too_deep, 50);
		cr_assert_eq(assert_nothing_is_invented(), world.calls.count - 50);
	}
}

Test(shadow_stack, a_wrapped_ring_begins_inside_the_calls_that_were_open)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		AUTO_VEC struct history all = { 0 };
		size_t ring = (size_t)16 << seed % 4, earlier = 0;

		begin(seed, false, 0, ring);
		run_calls(200);
		world.calls_left = 200;
		run(0, (int)seed % 5, descend((int)seed % 5));
		finish();
		model(&all);

		const struct ring_event *kept = &all.events.items[all.events.count - ring];

		vec_for_each(call, &world.calls) {
			if (call->start < kept->time && (!call->end || call->end >= kept->time)) {
				struct ring_event expected = { kept->time, call->function,
							       EVENT_BEGAN_EARLIER, 0 };

				cr_assert_arr_eq(&world.seen.events.items[earlier++], &expected,
						 sizeof(expected));
			}
		}
		cr_assert_eq(world.seen.events.count, earlier + ring);
		cr_assert_arr_eq(&world.seen.events.items[earlier], kept, ring * sizeof(*kept));
	}
}

/* Each event is a true one, and every true one is either there or inside a gap. */
static void assert_only_gaps_are_missing(void)
{
	AUTO_VEC struct history all = { 0 };
	uint32_t open[MAX_DEPTH], depth = 0;
	size_t next = 0, ends = 0;
	uint64_t time = 0;
	bool was_gap = false;

	model(&all);
	vec_for_each(event, &world.seen.events) {
		bool is_true = event->time >= time;

		time = event->time;
		while (was_gap && next < all.events.count &&
		       all.events.items[next].time < time + (event->kind == EVENT_GAP_END))
			next++;
		was_gap = event->kind == EVENT_GAP;
		if (event->kind == EVENT_ENTRY || event->kind == EVENT_EXIT)
			is_true &= memcmp(event, &all.events.items[next++], sizeof(*event)) == 0;
		if (event_begins_call(event))
			open[depth++] = event->function;
		if (event_ends_call(event))
			is_true &= depth && open[--depth] == event->function;
		ends += event_ends_call(event);
		if (!is_true)
			cr_assert_fail("the event of kind %u at %llu is false", event->kind,
				       event->time);
	}
	cr_assert_eq(next, all.events.count);
	cr_assert_eq(ends + the_slot->counters.ring_full, world.calls.count);
}

Test(shadow_stack, a_ring_that_is_full_or_missing_marks_its_gaps_and_counts_what_is_in_them)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		begin(seed, false, 0, MIN_DRAINED_RING);
		config.overwrites = false;
		a_ring_is_free = seed % 2;

		int innermost = descend(3);

		for (int round = 0; round < 6; round++) {
			world.calls_left = 100 + (int)random_below(&world.seed, 9000);
			while (world.calls_left > 0) {
				store_return_address(3, innermost);
				run(5, 3, innermost);
				if (one_in(400))
					drain();
			}
			a_ring_is_free |= round == 2;
		}
		climb(innermost, 3);
		finish();
		cr_assert_gt(the_slot->counters.ring_full, 0);
		assert_only_gaps_are_missing();
	}
}

Test(shadow_stack, a_trigger_keeps_its_call_with_its_real_start_until_the_ring_is_saved)
{
	begin(3, false, 0, 64);
	trigger_state.is_armed = config.has_triggers = true;

	int outer = descend(2);

	for (world.calls_left = 500; world.calls_left > 0;) {
		store_return_address(2, outer);
		run(5, 2, outer);
	}
	functions[1].trigger_ns = 1;
	climb(outer, 2);
	run_calls(500);
	finish();

	const struct true_call *call = &world.calls.items[outer];
	struct ring_event entry = { call->start, 1, EVENT_ENTRY, 0 },
			  exit = { call->end, 1, EVENT_EXIT, 0 };

	cr_assert_eq(trigger_state.duration, call->end - call->start);
	cr_assert_gt(trigger_state.passed_over, 0);
	cr_assert_arr_eq(&world.seen.events.items[1], &entry, sizeof(entry));
	cr_assert_eq(world.seen.events.items[2].kind, EVENT_GAP);
	cr_assert(memmem(world.seen.events.items, world.seen.events.count * sizeof(exit), &exit,
			 sizeof(exit)));
}
