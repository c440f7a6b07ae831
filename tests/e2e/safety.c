/* The target is spared when probing would cost too much, or when tracer cannot look after it. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "commands.h"

E2E_SUITE(safety);

#define COMMANDS "$PROGRAMS/commands"
#define CROWDED "$PROGRAMS/crowded_commands"

static void assert_busy_in(const char *function)
{
	const json_t *run = json_array_get(json_object_get(report(), "busy_runs"), 0);

	cr_assert(run, "no run of samples");
	cr_assert(named(json_object_get(run, "calls"), function), "%s is not in it", function);
	cr_assert(json_is_false(json_object_get(run, "exact")));
}

Test(safety, an_attach_that_costs_too_much_gives_way_to_samples)
{
	struct commanded target = start_commanded(CROWDED);

	command(&target, "children 15");

	struct process tracer = start_tracer(&target.process, "-d forever");

	command(&target, "code now");
	command(&target, "spin 300");
	assert_contains(read_file(target.process.out_path), "now intact");

	struct outcome closing = stop(&tracer, SIGINT);

	assert_number(closing.status, 0);
	assert_number(count_text(closing.err, "Record for longer"), 0);
	assert_contains(warnings_of("no-probes"), " in 16 processes would take about");
	assert_number(number(report(), "functions_traced"), 0);
	assert_number(number(report(), "processes_only_sampled"), 16);
	assert_busy_in("t_spin");

	tracer = start_tracer(&target.process, "-d forever -f 't_*'");
	command(&target, "nap");
	stop(&tracer, SIGINT);
	assert_number(calls_of(report(), "t_nap"), 1);
	assert_number(number(report(), "processes_only_sampled"), 0);
}

Test(safety, others_that_run_the_program_raise_the_price_which_probe_all_accepts)
{
	need_links();

	struct commanded target = start_commanded(CROWDED);
	const char *options = "-d forever --no-children";

	command(&target, "children 120");

	struct process tracer = start_tracer(&target.process, options);

	stop(&tracer, SIGINT);
	assert_contains(warnings_of("no-probes"), "among the others that run the program");
	tracer = start_tracer(&target.process, text("%s --probe all", options));
	command(&target, "nap");
	stop(&tracer, SIGINT);
	assert_number(calls_of(report(), "t_nap"), 1);
}

Test(safety, later_children_get_probes_only_while_that_is_affordable)
{
	need_links();

	struct commanded target = start_commanded(CROWDED);
	struct process tracer = start_tracer(&target.process, "-d forever");

	command(&target, "children 30");
	await_output(&tracer, "some processes get no probes, only samples and waits");
	command(&target, "nap");
	stop(&tracer, SIGINT);
	assert_number(calls_of(report(), "t_nap"), 1);
	assert_between(number(report(), "processes_only_sampled"), 1, 29);
	assert_between(number(report(), "unprobed_ns"), 1, number(report(), "elapsed_ns"));
}

Test(safety, probe_none_records_without_probes_and_refuses_what_needs_them)
{
	run_ok("$TRACER --probe none -- " COMMANDS " 'spin 300' 'code now' | grep 'now intact'");
	assert_busy_in("t_spin");
	assert_text(warnings_of("no-probes"), "");
	assert_contains(run("$TRACER --probe none -f main -- true").err,
			"--probe none places no probes, so --function does not apply");
	assert_contains(run("$TRACER --probe none --stream -- true").err, "--stream needs probes");
	assert_contains(run("$TRACER --probe some -- true").err, "write auto, all or none");
}

/* The traps that another tool causes are in no estimate of ours. */
Test(safety, all_probes_go_if_the_target_is_slowed_whatever_the_estimate_says)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process other =
		start_tracer(&target.process, "--all-methods -f t_alone -o other.trace");

	remove_control_socket(&target.process);

	struct process tracer = start_tracer(&target.process, "-d forever -f t_nap -f t_spin");

	command(&target, "nap");
	begin_command(&target, "hot");
	await_output(&tracer, "all probes were removed, as probes took ");
	command(&target, "nap");
	stop(&other, SIGINT);
	command(&target, "spin 300");
	assert_number(stop(&tracer, SIGINT).status, 0);
	assert_contains(warnings_of("probes-removed"), "samples and waits only");
	assert_number(calls_of(report(), "t_nap"), 1);
	assert_number(calls_of(report(), "t_spin"), 0);
	cr_assert(totals_of(report(), "t_spin", "sampled"));
	cr_assert_gt(number(report(), "overhead_percent"), 0);
}

Test(safety, ctrl_z_takes_the_probes_out_until_the_recording_is_continued)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process tracer = start_tracer(&target.process, "--stream -f 't_*'");
	int status;

	command(&target, "code before");
	kill(tracer.pid, SIGTSTP);
	cr_assert(waitpid(tracer.pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status));
	command(&target, "code meanwhile");
	assert_contains(read_file(target.process.out_path), "before changed");
	assert_contains(read_file(target.process.out_path), "meanwhile intact");
	kill(tracer.pid, SIGCONT);
	begin_command(&target, "naps");
	await_calls("t_nap", 1);
	assert_number(stop(&tracer, SIGINT).status, 0);
	assert_between(number(report(), "unprobed_ns"), 1, number(report(), "elapsed_ns"));
}

Test(safety, under_a_budget_sigstop_does_not_last)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process tracer = start_tracer(&target.process, "-d forever -f 't_*'");
	int status;

	kill(tracer.pid, SIGSTOP);
	cr_assert(waitpid(tracer.pid, &status, WCONTINUED) > 0 && WIFCONTINUED(status));
	assert_number(stop(&tracer, SIGINT).status, 0);
}

Test(safety, a_debugger_is_named_at_the_start_and_on_leaving)
{
	struct commanded target = start_commanded(COMMANDS);

	cr_assert_eq(ptrace(PTRACE_SEIZE, target.process.pid, 0, 0), 0);

	struct process tracer = start_tracer(&target.process, "-d forever -f 't_*'");

	assert_contains(read_file(tracer.err_path), "detach it before the recording ends");
	stop(&tracer, SIGINT);
	assert_contains(warnings_of("debugger"),
			text("is still attached to process %d", target.process.pid));
}

Test(safety, the_report_says_how_the_target_ended)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process tracer = start_tracer(&target.process, "-d forever -f 't_*'");

	begin_command(&target, "abort");
	assert_contains(finish(&tracer).err,
			text("process %d was killed by signal 6 (Aborted)", target.process.pid));

	target = start_commanded(COMMANDS);
	tracer = start_tracer(&target.process, "--sample");
	finish(&target.process);
	finish(&tracer);
	assert_contains(warnings_of("process-ended"), "exited with status 0");
}

Test(safety, a_command_that_dies_on_a_copied_breakpoint_is_told_the_way_round)
{
	struct outcome traced = run("$TRACER -f t_alone -- " COMMANDS " copy");

	assert_number(traced.status, 128 + SIGTRAP);
	assert_contains(traced.err, "may be one of tracer's breakpoints");
}

Test(safety, every_child_is_sampled_however_many_there_are)
{
	struct commanded target = start_commanded(COMMANDS);

	command(&target, "children 100");

	struct process tracer = start_tracer(&target.process, "--sample 10ms");

	/* A child that was running at the start needs a tick to fall in its next sleep. */
	clock_sleep(200 * MILLISECOND);
	stop(&tracer, SIGINT);

	const json_t *threads = json_object_get(report(), "threads");

	assert_number(number(report(), "processes"), 101);
	assert_number(json_array_size(threads), 101);
}

Test(safety, the_advice_is_not_to_wait_longer_when_a_muted_function_may_be_the_answer)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process tracer = start_tracer(&target.process, "-v -d forever -t 60s -f t_alone");

	begin_command(&target, "hot");
	await_output(&tracer, " muted 1 ");

	assert_contains(stop(&tracer, SIGINT).err, "a slow call of 1 muted function");

	const char *closing = run_ok("$TRACER report --full").out;

	assert_contains(closing, "A muted function may have had one");
	assert_contains(closing, "that includes attaching, which took ");
}

Test(safety, a_running_interpreter_gets_no_probes_unless_a_function_is_named)
{
	if (access("/usr/bin/python3", X_OK) != 0)
		cr_skip_test("there is no Python here");

	struct process python = start("/usr/bin/python3 -uc 'print(\"ready\"); input()'");

	await_output(&python, "ready");
	assert_contains(run_ok("$TRACER -p %d -d 50ms", python.pid).err, "the interpreter python3");
	assert_number(number(report(), "functions_traced"), 0);
	run_ok("$TRACER -p %d -d 50ms -f PyRun_SimpleStringFlags", python.pid);
	assert_number(number(report(), "functions_traced"), 1);
}
