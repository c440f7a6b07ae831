/* Time in which a call is not running is never said to be. */
#include "commands.h"

E2E_SUITE(time_split);

Test(time_split, a_suspended_coroutine_is_blocked)
{
	const char *closing =
		run_ok("$TRACER --full -f t_suspended -- $PROGRAMS/commands suspend").err;

	assert_contains(closing, "% blocked in a coroutine switch, in t_suspended");
}

Test(time_split, a_goroutine_has_none_also_behind_a_shell)
{
	struct process target = start("sh -c 'echo ready; read a; $PROGRAMS/naps; exit'");

	await_output(&target, "ready");

	struct process tracer = start_tracer(&target, "-d forever -f main.tNap --match-later");

	send_line(&target);
	await_calls("main.tNap", 2);
	stop(&tracer, SIGINT);
	assert_number(count_text(whole_tree("goroutine"), "time-split"), 0);
}

Test(time_split, a_launched_program_whose_main_thread_exits_first_loses_no_call)
{
	need_links();
	run_ok("$TRACER -f t_nap --max-overhead off -- $PROGRAMS/commands leave");
	assert_number(calls_of(report(), "t_nap"), 100);
	assert_number(number(report(), "unprobed_ns"), 0);
}
