/* The two ways to attach, what each needs, and what tracefs must not be left holding. */
#include "base/error.h"
#include "base/log.h"
#include "harness.h"
#include "kernel/attach.h"

E2E_SUITE(backends);

#define BPF_AND_PERFMON "c000000000"
#define BPF_ONLY "8000000000"
#define ADMIN_AND_DAC_OVERRIDE "200002"
#define PTRACE_TOO "c000080000"

static size_t definitions(const char *group)
{
	return count_text(read_file("mounted/uprobe_events"), group);
}

Test(backends, every_variant_of_the_programs_passes_the_verifier)
{
	for (int variant = 0; variant < 8; variant++) {
		bool has_all = variant & 4;
		struct programs_config config = {
			.uses_tracefs = variant & 1,
			.settings = { .filter = variant & 2,
				      .overwrites = !(variant & 2) && has_all,
				      .threshold = variant & 2 ? 1000 : 0,
				      .bell_cost_ns = has_all ? 1000 : 0,
				      .ring_mask = has_all ? (1 << 20) - 1 : MIN_DRAINED_RING - 1,
				      .has_cpu_clock = has_all,
				      .has_triggers = has_all,
				      .has_spans = has_all,
				      .counts_allocations = has_all,
				      .tick_ns = has_all ? 1000000 : 0,
				      .explains = has_all && variant & 2,
				      .counters = has_all ? MOST_COUNTERS : 0 }
		};
		AUTO(programs) programs = NULL;

		log_set_level(LOG_LEVEL_DEBUG);
		cr_assert_eq(programs_create(&config, &programs), 0, "variant %d: %s", variant,
			     error_message());
	}
}

Test(backends, links_are_chosen_where_they_work_and_either_can_be_forced)
{
	bool has_links = kernel_has_links();
	struct outcome forced = run("$TRACER --backend uprobe_multi -- $PROGRAMS/scenarios");

	assert_number(forced.status, has_links ? 0 : 125);
	assert_contains(forced.err, has_links ? "wrote" : "use --backend tracefs");
	run_ok("$TRACER -- $PROGRAMS/scenarios");
	assert_text(json_string_value(json_object_get(report(), "backend")),
		    has_links ? "uprobe_multi" : "tracefs");
	run_ok("$TRACER --backend tracefs --all-methods --exits uretprobe -f 't_*' -- "
	       "$PROGRAMS/scenarios threads 2");
	assert_text(json_string_value(json_object_get(report(), "backend")), "tracefs");
	assert_number(
		count_text(call_tree("worker"), "t_quick() t_outer(t_repeat(t_quick() t_quick()))"),
		2);
}

Test(backends, three_thousand_functions_are_traced_through_a_few_events)
{
	mount_privately("tracefs", NULL);
	run_ok("$TRACER --backend tracefs --all-methods -f 'f_*' -- $PROGRAMS/many");
	assert_number(json_array_size(json_object_get(report(), "functions")), 3000);
	assert_number(number(report(), "events"), 6000);
	assert_number(definitions("tracer_"), 0);
}

Test(backends, a_large_batch_is_trimmed_without_losing_the_calls_that_are_open)
{
	run_ok("$TRACER --backend tracefs -f 't_*' -f 'f_*' -t 10ms -- $PROGRAMS/crowded burst "
	       "100000000");

	json_t *summary = report();

	cr_assert(named(json_object_get(summary, "muted"), "t_quick"));
	assert_number(calls_of(summary, "t_outer"), 1);
	assert_number(
		number(named(json_object_get(summary, "functions"), "t_repeat"), "inexact_calls"),
		0);
	cr_assert_gt(number(summary, "unprobed_ns"), 0);
}

Test(backends, what_a_killed_tracer_defined_goes_at_the_next_start_and_nothing_else_does)
{
	struct process target = start_scenario("repeat 1");
	const char *options = "--backend tracefs --all-methods -f t_outer";

	mount_privately("tracefs", NULL);

	struct process survivor = start_tracer(&target, options);
	size_t one_tracer = definitions("tracer_");

	remove_control_socket(&target);

	struct process victim = start_tracer(&target, text("%s -o other", options));

	cr_assert_gt(one_tracer, 0);
	stop(&victim, SIGKILL);
	cr_assert_gt(definitions("tracer_"), one_tracer);
	run_ok("echo \"p:tracer_tests/e1 $PROGRAMS/plain:0x10\" >> mounted/uprobe_events");

	/* In another pid namespace, from where the survivor cannot be seen. */
	run_ok("unshare --pid --fork --mount-proc $TRACER %s -o third -- $PROGRAMS/scenarios "
	       "repeat 1",
	       options);
	run_ok("echo -:tracer_tests/e1 >> mounted/uprobe_events");
	cr_assert_gt(definitions("tracer_"), 0);
	send_line(&target);
	await_output(&target, "done");
	assert_number(stop(&survivor, SIGINT).status, 0);
	assert_text(call_tree("scenarios"), "t_outer()");
	assert_number(definitions("tracer_"), 0);
}

static void record_as_nobody(const char *capabilities, const char *backend)
{
	run_ok("cp $TRACER $PROGRAMS/scenarios .");

	struct process target = start("$PROGRAMS/as_nobody 0 ./scenarios --wait repeat 1");

	await_output(&target, "ready");

	struct process tracer =
		start("$PROGRAMS/as_nobody %s ./tracer --backend %s --all-methods -f 't_*' -p %d",
		      capabilities, backend, target.pid);

	await_output(&tracer, "tracer: recording");
	finish(&target);
	assert_number(finish(&tracer).status, 0);
	assert_text(call_tree("scenarios"), "t_outer(t_repeat(t_quick()))");
}

Test(backends, links_need_no_root)
{
	need_links();
	record_as_nobody(BPF_AND_PERFMON, "uprobe_multi");

	struct process roots = start("./scenarios --wait");

	await_output(&roots, "ready");
	run_ok("$PROGRAMS/as_nobody " PTRACE_TOO " ./tracer -d 10ms -p %d", roots.pid);
	assert_contains(run("$PROGRAMS/as_nobody " BPF_ONLY " ./tracer -p %d", roots.pid).err,
			"CAP_PERFMON");
}

Test(backends, tracefs_needs_no_root)
{
	record_as_nobody(ADMIN_AND_DAC_OVERRIDE, "tracefs");
	assert_contains(run("$PROGRAMS/as_nobody " BPF_AND_PERFMON
			    " ./tracer --backend tracefs -- ./scenarios")
				.err,
			"with CAP_SYS_ADMIN and CAP_DAC_OVERRIDE");
}

Test(backends, doctor_names_the_back_end_the_costs_and_the_fix)
{
	const char *healthy = run_ok("cp $TRACER .; ./tracer doctor").out;
	struct outcome powerless = run("$PROGRAMS/as_nobody 0 ./tracer doctor");

	assert_contains(healthy, kernel_has_links() ? "back end        uprobe_multi\n"
						    : "back end        tracefs\n");
	assert_number(count_text(healthy, "s a hit\n"), 3);
	assert_number(count_text(healthy, " 0 ns"), 0);
	assert_number(powerless.status, 1);
	assert_contains(powerless.out, "FAILED  capabilities    recording needs root");
}
