#include "harness.h"

E2E_SUITE(brief_threads);

/* More than end between two prunings, so the slow one has been through one. */
Test(brief_threads, a_recording_that_forgets_ended_threads_writes_and_reports_them_all)
{
	struct outcome recorded = run_ok(
		"$TRACER --stream --max-overhead off -f 't_*' -- $PROGRAMS/brief_threads 6000");
	json_t *json = report();

	assert_number(calls_of(json, "t_thread") + number(json, "lost_events") / 2, 6000);
	assert_number(json_array_size(json_object_get(json, "threads")),
		      calls_of(json, "t_thread"));
	assert_contains(recorded.err, run_ok("$TRACER report").out);
	assert_text(call_tree("slow"), "t_thread(t_slow())");
}
