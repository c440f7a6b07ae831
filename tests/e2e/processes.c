/* Children, exec and dlopen. */
#include "base/clock.h"
#include "harness.h"

E2E_SUITE(processes);

#define TRACER "$TRACER --stream "

static json_t *finish_when_probed(struct process *tracer)
{
	await_output(tracer, "tracer: recording");
	await_calls("t_work", 20);
	assert_number(finish(tracer).status, 0);

	json_t *summary = report();

	cr_assert_gt(number(summary, "unprobed_ns"), 0);
	return summary;
}

Test(processes, a_child_is_followed_also_when_it_outlives_its_parent)
{
	for (int orphan = 0; orphan <= 1; orphan++) {
		struct process tracer = start(TRACER "-f t_work -- $PROGRAMS/family %s",
					      orphan ? "orphan" : "fork");
		json_t *summary = finish_when_probed(&tracer),
		       *thread = named(json_object_get(summary, "threads"), "family");

		assert_number(number(summary, "processes"), 2);
		assert_number(number(thread, "pid"), number(thread, "tid"));
		cr_assert_neq(number(thread, "pid"), number(summary, "pid"));
		assert_contains(run_ok("$TRACER report").out,
				text(" of process %lld\n", number(thread, "pid")));
		assert_contains(run_ok("$TRACER report --full").out, "no longer share their code");
	}
}

Test(processes, children_that_exist_at_the_attach_are_included_unless_declined)
{
	struct process target = start("$PROGRAMS/family fork");

	await_output(&target, "working");

	struct process tracer = start_tracer(&target, "-d forever --max-overhead off");

	await_calls("t_work", 2);
	assert_contains(stop(&tracer, SIGINT).err, "t_work");
	run_ok("$TRACER -p %d -d 1s --no-children", target.pid);
	assert_number(calls_of(report(), "t_work"), 0);
	assert_number(number(report(), "children_not_followed"), 1);
	assert_number(finish(&target).status, 0);
}

Test(processes, the_program_that_exec_starts_is_followed_whichever_thread_called_it)
{
	run_ok("cp $PROGRAMS/family other");
	for (int by_thread = 0; by_thread <= 1; by_thread++) {
		struct process tracer = start(TRACER "-f t_work -- $PROGRAMS/family %s ./other",
					      by_thread ? "thread-exec" : "exec");
		json_t *work =
			named(json_object_get(finish_when_probed(&tracer), "functions"), "t_work");

		assert_text(json_string_value(json_object_get(work, "module")), "other");
	}
}

/* The second time, a thread of its own makes the calls. */
static void await_calls_after_both_loads(const struct process *family)
{
	await_calls("library_inner", 1);
	send_line(family);
	for (int tries = 0; !strstr(call_tree("reloaded"), "library_inner"); tries++) {
		cr_assert_lt(tries, 600, "no call came after the second load");
		clock_sleep(50 * MILLISECOND);
	}
}

Test(processes, a_library_is_probed_when_it_is_loaded_and_when_it_is_loaded_again)
{
	struct process tracer = start(TRACER "-f 'library_*' --match-later -- $PROGRAMS/family "
					     "dlopen $PROGRAMS/gcc-O2-pie/libshapes.so");

	await_output(&tracer, "tracer: recording");
	await_calls_after_both_loads(&tracer);
	assert_number(finish(&tracer).status, 0);
	assert_number(count_text(call_tree("reloaded"), "library_inner(library_inner"), 0);
}

Test(processes, coroutines_at_the_same_addresses_in_two_processes_stay_apart)
{
	struct process target = start("$PROGRAMS/stacks twins");

	await_output(&target, "forked");

	struct process tracer = start_tracer(&target, "--all-methods -f 't_*'");

	finish(&target);
	assert_number(finish(&tracer).status, 0);
	assert_number(count_text(call_tree("coroutine"), "t_body(t_step() t_yield() t_step())"), 4);
}

Test(processes, a_main_thread_may_have_exited_before_the_attach)
{
	struct process target = start("$PROGRAMS/family leave");

	await_output(&target, "working");

	struct process tracer = start_tracer(&target, "-d forever --max-overhead off");

	await_calls("t_work", 20);
	assert_number(finish(&target).status, 0);
	assert_number(finish(&tracer).status, 0);
}

Test(processes, a_main_thread_may_exit_meanwhile_and_code_be_loaded_after_that)
{
	for (int loads = 0; loads <= 1; loads++) {
		struct process target = start("$PROGRAMS/family leave-later %s",
					      loads ? "$PROGRAMS/gcc-O2-pie/libshapes.so" : "");

		await_output(&target, "ready");

		struct process tracer = start_tracer(&target, "--stream");

		send_line(&target);
		if (loads)
			await_calls_after_both_loads(&target);
		else
			await_calls("t_work", 20);
		assert_number(finish(&target).status, 0);
		assert_number(finish(&tracer).status, 0);
	}
}
