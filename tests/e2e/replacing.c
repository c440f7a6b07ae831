/* An output never takes the place of a file that the target needs. */
#include "harness.h"

E2E_SUITE(replacing);

static void assert_refused(const char *arguments, const char *why)
{
	struct outcome outcome = run("$TRACER %s", arguments);

	cr_assert_neq(outcome.status, 0, "%s", arguments);
	assert_contains(outcome.err, "will not replace");
	assert_contains(outcome.err, why);
}

Test(replacing, a_program_is_kept_under_any_name)
{
	run_ok("cp $PROGRAMS/busy busy");
	run_ok("ln busy hard && ln -s busy soft && cp busy out.old && touch out");
	assert_refused("-o busy -- ./busy", "a program or a library");
	assert_refused("-o hard -- ./busy", "a program or a library");
	assert_refused("-o soft -- sh -c ./busy", "a program or a library");
	assert_refused("-o out -- ./out.old", "out.old, which is a program");
	run_ok("cmp busy $PROGRAMS/busy && cmp out.old busy");
}

Test(replacing, a_script_is_kept)
{
	run_ok("echo true >script");
	assert_refused("--sample -o script -- sh script", "has on its command line");
	assert_text(read_file("script"), "true\n");
	cr_assert_null(strstr(run_ok("ls").out, "partial"));
}

Test(replacing, a_file_that_the_target_or_its_child_maps_is_kept)
{
	run_ok("echo rows >table");

	struct process target = start("env MAPPED=table sh -c '$PROGRAMS/mapper; true'");

	await_output(&target, "ready");
	assert_refused(text("--sample -d 10ms -p %d -o table", target.pid), "has mapped");

	struct process tracer = start_tracer(&target, "--sample");

	assert_refused(text("snapshot -p %d -o table", target.pid), "has mapped");
	finish(&target);
	finish(&tracer);
	assert_text(read_file("table"), "rows\n");
}

Test(replacing, an_earlier_trace_gives_way_even_if_the_command_names_it)
{
	run_ok("$TRACER --sample -- $PROGRAMS/busy");
	run_ok("$TRACER --sample -- $PROGRAMS/busy 0 tracer.trace");
	run_ok("ls tracer.trace.old");
}
