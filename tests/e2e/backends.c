/* The two ways to attach, what each needs, and what tracefs must not be left holding. */
#include "base/error.h"
#include "base/log.h"
#include "harness.h"
#include "kernel/programs.h"
#include "kernel/skeleton.h"

E2E_SUITE(backends);

#define BPF_AND_PERFMON "c000000000"
#define BPF_ONLY "8000000000"
#define ADMIN_AND_DAC_OVERRIDE "200002"
#define PTRACE_TOO "c000080000"

static size_t definitions(const char *group)
{
	return count_text(read_file("mounted/uprobe_events"), group);
}

/* Returns a bit for each program that reached the kernel. */
static uint64_t verify(struct programs_config config, const char *variant)
{
	AUTO(programs) programs = NULL;
	uint64_t loaded = 0;

	log_set_level(LOG_LEVEL_DEBUG);
	cr_assert_eq(programs_create(&config, &programs), 0, "%s: %s", variant, error_message());

	const struct bpf_object_skeleton *skeleton = programs->skeleton->skeleton;

	for (int i = 0; i < skeleton->prog_cnt; i++)
		loaded |= (uint64_t)(bpf_program__fd(*skeleton->progs[i].prog) >= 0) << i;
	return loaded;
}

enum option {
	TRACEFS = 1 << 0,
	FILTER = 1 << 1,
	OVERWRITES = 1 << 2,
	BUDGET = 1 << 3,
	LARGE_RING = 1 << 4,
	CPU_CLOCK = 1 << 5,
	TRIGGERS = 1 << 6,
	SPANS = 1 << 7,
	ALLOCATIONS = 1 << 8,
	SAMPLES = 1 << 9,
	COUNTERS = 1 << 10,
	ALL_OPTIONS = (1 << 11) - 1
};

static uint64_t verify_with(unsigned options)
{
	bool filters = options & FILTER;
	struct programs_settings settings = { .filter = filters,
					      .overwrites = !filters && options & OVERWRITES,
					      .threshold = filters ? 1000 : 0,
					      .wakeup_cost_ns = options & BUDGET ? 1000 : 0,
					      .ring_mask = options & LARGE_RING
								   ? (1 << 20) - 1
								   : MIN_DRAINED_RING - 1,
					      .has_cpu_clock = (options & CPU_CLOCK) != 0,
					      .has_triggers = (options & TRIGGERS) != 0,
					      .has_spans = (options & SPANS) != 0,
					      .counts_allocations = (options & ALLOCATIONS) != 0,
					      .tick_ns = options & SAMPLES ? 1000000 : 0,
					      .explains = filters && options & SAMPLES,
					      .spot_checks = filters && options & SAMPLES,
					      .context_means_busy = filters && options & SAMPLES,
					      .keeps_requests = filters && options & SAMPLES,
					      .seeks_targets = filters && options & SAMPLES,
					      .reads_contexts = filters && options & SAMPLES,
					      .keeps_arguments = filters && options & SAMPLES,
					      .counters = options & COUNTERS ? MAX_COUNTERS : 0 };

	return verify(
		(struct programs_config){ .settings = settings, .uses_tracefs = options & TRACEFS },
		text("options %#x", options));
}

/* The verifier skips what an option switches off, and never sees a program that is not loaded. */
Test(backends, every_program_passes_the_verifier_with_no_option_and_with_all)
{
	struct tracer_bpf *all = tracer_bpf__open();
	unsigned others = ALL_OPTIONS & ~(TRACEFS | FILTER);
	uint64_t loaded = 0;

	for (unsigned mode = 0; mode <= (TRACEFS | FILTER); mode++)
		loaded |= verify_with(mode) | verify_with(mode | others);
	for (int i = 0; i < all->skeleton->prog_cnt; i++)
		cr_expect(loaded >> i & 1, "%s was never loaded", all->skeleton->progs[i].name);
	tracer_bpf__destroy(all);
}

Test(backends, each_option_passes_the_verifier_alone)
{
	for (unsigned option = OVERWRITES; option <= COUNTERS; option <<= 1) {
		verify_with(option);
		verify_with(option | FILTER);
	}
	verify((struct programs_config){ .settings = { .ring_mask = MIN_DRAINED_RING - 1,
						       .tick_ns = 1000000 },
					 .has_no_probes = true },
	       "samples without probes");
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
