#include <sys/stat.h>

#include "harness.h"

E2E_SUITE(launching);

#define AS_NOBODY "SUDO_UID=65534 SUDO_GID=65534 "

Test(launching, the_status_is_the_commands_or_that_of_env)
{
	assert_number(run("$TRACER -- $PROGRAMS/gcc-O2-pie/shapes").status, 7);
	assert_number(run("$TRACER -- ./absent").status, 127);
	assert_number(run("touch plain; $TRACER -- ./plain").status, 126);

	struct outcome refused = run("$TRACER -f absent -- $PROGRAMS/gcc-O2-pie/shapes");

	assert_number(refused.status, 125);
	assert_text(refused.out, "");
}

Test(launching, a_static_program_is_traced)
{
	run_ok("$TRACER --all-methods -f 't_*' -- $PROGRAMS/static/scenarios repeat 1");
	assert_text(call_tree("scenarios"), "t_outer(t_repeat(t_quick()))");
}

Test(launching, the_command_outlives_a_recording_of_fixed_length)
{
	struct process tracer = start("$TRACER -d 10ms -- $PROGRAMS/scenarios --wait repeat 1");

	await_output(&tracer, "wrote tracer.trace");
	assert_text(finish(&tracer).out, "ready\ndone\n");
}

Test(launching, a_signal_for_tracer_alone_ends_the_recording_and_reaches_the_command)
{
	struct process tracer = start("$TRACER -- $PROGRAMS/scenarios --wait");

	await_output(&tracer, "ready");
	assert_number(stop(&tracer, SIGTERM).status, 128 + SIGTERM);
	cr_assert(json_is_false(json_object_get(report(), "truncated")));
}

Test(launching, the_command_starts_as_it_would_without_tracer)
{
	const char *look = "grep -E '^(Sig[BI]|TracerPid)' /proc/self/status";

	assert_text(run_ok("$TRACER -m '*' -f getpid -- %s", look).out, run_ok("%s", look).out);
	assert_text(run_ok("$TRACER -m '*' -f getpid -- ls /proc/self/fd").out,
		    run_ok("ls /proc/self/fd").out);
}

Test(launching, under_sudo_the_command_and_the_trace_are_the_users)
{
	struct stat trace;

	assert_text(run_ok(AS_NOBODY "$TRACER -m '*' -f getpid -- id -u").out, "65534\n");
	cr_assert(stat("tracer.trace", &trace) == 0 && trace.st_uid == 65534 &&
		  trace.st_gid == 65534);
	assert_text(run_ok(AS_NOBODY "$TRACER --as-root -m '*' -f getpid -- id -u").out, "0\n");
}
