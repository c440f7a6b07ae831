/* Where traces go, and that old ones still open. */
#include "harness.h"

E2E_SUITE(files);

#define RECORD "$TRACER --all-methods -f 't_*' "

Test(files, the_previous_trace_is_kept_and_a_failed_run_touches_neither)
{
	run_ok("echo first > tracer.trace; " RECORD
	       "-- $PROGRAMS/scenarios repeat 1; cp tracer.trace second");
	cr_assert_neq(run("$TRACER -f absent -- $PROGRAMS/scenarios").status, 0);
	assert_text(read_file("tracer.trace.old"), "first\n");
	assert_text(run_ok("cmp tracer.trace second && ls").out,
		    "second\ntracer.trace\ntracer.trace.old\n");
}

Test(files, standard_output_carries_only_the_trace)
{
	assert_contains(
		run_ok(RECORD "-o - -- $PROGRAMS/scenarios requests 1 | cat > tracer.trace").err,
		" ns\n");
	assert_number(calls_of(report(), "t_request"), 3);
	assert_text(run_ok("$TRACER dump - < tracer.trace").out, run_ok("$TRACER dump").out);
}

Test(files, a_disk_that_fills_is_reported_and_costs_neither_the_old_trace_nor_the_report)
{
	mount_privately("tmpfs", "size=16k");

	struct outcome outcome = run("echo old > mounted/out; " RECORD
				     "-o mounted/out -- $PROGRAMS/scenarios repeat 10000");

	assert_number(outcome.status, 125);
	assert_contains(outcome.err,
			"cannot write mounted/out: No space left on device; free some space");
	assert_contains(outcome.err, "t_repeat");
	assert_text(read_file("mounted/out"), "old\n");
	assert_contains(run_ok("$TRACER report mounted/out.partial-*").out, "The file is cut off");

	outcome = run(RECORD "-o mounted/out -- $PROGRAMS/scenarios requests 1");
	assert_contains(outcome.err, "No space left on device");
	assert_text(outcome.out, "");
}

Test(files, a_device_is_written_and_not_replaced)
{
	assert_contains(run(RECORD "-o /dev/full -- $PROGRAMS/scenarios").err,
			"No space left on device");
	run_ok("mkfifo pipe; cat pipe > tracer.trace & " RECORD
	       "-o pipe -- $PROGRAMS/scenarios repeat 1; wait; test -p pipe");
	assert_number(calls_of(report(), "t_quick"), 1);
}

/* Keys may be added, but every one that a script could be reading must keep its value. */
static void assert_still_holds(json_t *now, json_t *then, const char *where)
{
	if (json_is_object(then)) {
		for (void *at = json_object_iter(then); at; at = json_object_iter_next(then, at))
			assert_still_holds(json_object_get(now, json_object_iter_key(at)),
					   json_object_iter_value(at), json_object_iter_key(at));
	} else if (json_is_array(then)) {
		cr_assert_eq(json_array_size(now), json_array_size(then), "%s changed", where);
		for (size_t i = 0; i < json_array_size(then); i++)
			assert_still_holds(json_array_get(now, i), json_array_get(then, i), where);
	} else {
		cr_assert(json_equal(now, then), "%s changed", where);
	}
}

Test(files, a_trace_of_format_1_still_opens_whole)
{
	run_ok("cp $DATA/format-1.trace tracer.trace");
	assert_text(run_ok("$TRACER dump --times --tids").out,
		    read_file(text("%s/format-1.dump", getenv("DATA"))));

	json_t *now = report(),
	       *then = json_load_file(text("%s/format-1.json", getenv("DATA")), 0, NULL);

	cr_assert(then);
	assert_still_holds(now, then, "report");
	json_decref(then);
}
