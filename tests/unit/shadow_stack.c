/*
 * Runs the BPF programs' own pairing and filtering code on simulated threads, and holds what comes
 * out against the calls that were really made.
 */
#include <criterion/criterion.h>

#include "programs_settings.h"
#include "random.h"
#include "record/history.h"

#define FUNCTIONS 12
#define STACK_TOP 0x100000
#define FRAME_SIZE 64
#define NO_PARENT (-1)

static struct programs_settings config;
static struct thread_slot *the_slot;
static struct function_state functions[FUNCTIONS];
static __u64 stack_memory[STACK_TOP / FRAME_SIZE + 1];

#define INLINE static inline
#define ONCE static
#define cpu_order_memory()
#define slot_at(index) ((void)(index), the_slot)
#define function_at(index) (&functions[index])
#define read_word(address) stack_memory[(address) / FRAME_SIZE]
#define return_trampoline() (~0ULL)
#define wake_drain() ((void)0)

#include "shadow_stack.h"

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
	free(the_slot);
	the_slot = calloc(1, sizeof(*the_slot) + ring_events * sizeof(struct ring_event));
	config = (struct programs_settings){ .filter = filter,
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
	free(the_slot);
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
	for (; the_slot->tail < the_slot->head; the_slot->tail++)
		if (vec_push(&world.seen.events,
			     the_slot->events[the_slot->tail & config.ring_mask]) < 0)
			cr_assert_fail();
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

static int enter(uint32_t function, int depth, int parent)
{
	struct hit hit;

	if (make_hit(function, depth, &hit))
		shadow_enter(0, &hit);
	if (vec_push(&world.calls, (struct true_call){ world.now, 0, function, parent, false }) < 0)
		cr_assert_fail();
	return (int)world.calls.count - 1;
}

static void leave(int call, int depth)
{
	struct hit hit;

	if (make_hit(world.calls.items[call].function, depth, &hit))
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
	struct stack_ending ending = { .time = world.now,

				       .filter = config.filter,
				       .threshold = config.threshold,
				       .functions = functions };

	while (ending.first_dead < the_slot->stack.depth &&
	       return_address_intact(&the_slot->stack, &the_slot->stack.frames[ending.first_dead]))
		ending.first_dead++;
	if (config.filter)
		drain();
	else
		cr_assert_eq(history_add_ring(&world.seen, the_slot, config.ring_mask + 1), 0);
	cr_assert_eq(history_add_stack(&world.seen, &the_slot->stack, &ending), 0);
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
			 (struct ring_event){ call->start, call->function, EVENT_ENTRY });
		if (call->end)
			vec_push(&expected->events,
				 (struct ring_event){ call->end, call->function, EVENT_EXIT });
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
		begin(seed, true, seed * 7, MIN_FILTERED_RING);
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
		begin(seed, seed % 2, seed % 2 * seed, MIN_FILTERED_RING);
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
	begin(1, true, 1, MIN_FILTERED_RING);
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
		begin(2, filter, filter, MIN_FILTERED_RING);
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
							       EVENT_BEGAN_EARLIER };

				cr_assert_arr_eq(&world.seen.events.items[earlier++], &expected,
						 sizeof(expected));
			}
		}
		cr_assert_eq(world.seen.events.count, earlier + ring);
		cr_assert_arr_eq(&world.seen.events.items[earlier], kept, ring * sizeof(*kept));
	}
}
