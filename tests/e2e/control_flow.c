/* Programs that leave calls without returning, or have several stacks. */
#include "harness.h"

E2E_SUITE(control_flow);

static void trace_unharmed(const char *glob, const char *command)
{
	assert_text(run_ok("$TRACER --all-methods -f '%s' -- $PROGRAMS/%s", glob, command).out,
		    run_ok("$PROGRAMS/%s", command).out);
}

Test(control_flow, an_exception_unwinds_its_calls_however_it_is_linked)
{
	for (int is_static = 0; is_static <= 1; is_static++) {
		trace_unharmed("shop::*", is_static ? "static/classes" : "classes");
		assert_text(call_tree("classes"),
			    "shop::checkout(shop::Cart::add() shop::Cart::add()) "
			    "shop::checkout(shop::Cart::add()! shop::Cart::add())");
	}
}

Test(control_flow, a_call_left_by_longjmp_does_not_swallow_the_next_from_the_same_place)
{
	for (int is_static = 0; is_static <= 1; is_static++) {
		trace_unharmed("t_*", is_static ? "static/stacks dispatch" : "stacks dispatch");
		assert_text(call_tree("stacks"), "t_fail()! t_step()");
	}
}

Test(control_flow, a_handler_on_a_stack_above_nests_in_the_call_that_it_interrupted)
{
	trace_unharmed("t_*", "stacks signals");
	assert_text(call_tree("stacks"), "t_interrupted(t_handler(t_step()) t_step()) "
					 "t_interrupted(t_handler(t_step())!)! t_step()");
}

Test(control_flow, coroutines_nest_on_tracks_of_their_own)
{
	for (int by_hand = 0; by_hand <= 1; by_hand++) {
		trace_unharmed("t_*", by_hand ? "stacks by-hand" : "stacks contexts");
		assert_text(call_tree("stacks"), "t_resume(t_step()) t_resume(t_step()) "
						 "t_resume(t_step()) t_resume(t_step())");
		assert_text(
			call_tree("coroutine"),
			"t_body(t_step() t_yield() t_step()) t_body(t_step() t_yield() t_step())");
		cr_assert_gt(
			number(named(json_object_get(report(), "threads"), "coroutine"), "tid"),
			1 << 22);
	}
}

Test(control_flow, goroutines_keep_their_calls_as_their_stacks_and_threads_change)
{
	trace_unharmed("main.t*", "goroutines");

	json_t *summary = report(),
	       *descend = named(json_object_get(summary, "functions"), "main.tDescend");

	assert_number(number(descend, "calls"), 8LL * 20);
	assert_number(number(descend, "inexact_calls"), 0);
	cr_assert_geq(number(descend, "total_ns"), 8 * 300000000LL);

	/* An exit in which the main thread ends well before the others adds an "unprobed" track. */
	const json_t *tracks = json_object_get(summary, "threads");
	size_t others = 0;

	for (size_t i = 0; i < json_array_size(tracks); i++)
		others += strcmp(string(json_array_get(tracks, i), "name"), "unprobed") != 0;
	cr_assert_eq(others, 8 + 1 + 4, "%s", json_dumps(tracks, JSON_INDENT(1)));
	assert_contains(call_tree("goroutine"), "main.tPanic(end-unknown()) main.tPanic()");
}

Test(control_flow, go_is_unharmed_with_all_of_its_runtime_probed)
{
	assert_text(run_ok("$TRACER -t 200ms --keep main.tDescend -- $PROGRAMS/goroutines").out,
		    run_ok("$PROGRAMS/goroutines").out);
	assert_number(calls_of(report(), "main.tDescend"), 8LL * 20);
}
