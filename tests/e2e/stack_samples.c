#include "harness.h"

E2E_SUITE(stack_samples);

#define SAMPLE_RATE "/proc/sys/kernel/perf_event_max_sample_rate"

static void assert_unwound(const char *exits)
{
	run_ok("$TRACER --exits %s -f 't_*' -- $PROGRAMS/busy 100", exits);
	assert_contains(whole_tree("busy"), "~computing(");
	assert_contains(whole_tree("busy"), "~sleeping(");
	/* In an emulator the time allowed for copying runs out, so more preemptions have no stack.
	 */
	assert_between(summary_number("tracer-stacks-not-unwound"), 0,
		       summary_number("tracer-stacks") / (getenv("IS_EMULATED") ? 3 : 10));
}

Test(stack_samples, running_and_sleeping_stacks_are_unwound)
{
	assert_unwound("instruction");
}

Test(stack_samples, a_stack_is_unwound_past_return_probes)
{
	need_return_probes();
	assert_unwound("uretprobe");
	cr_assert_gt(summary_number("tracer-cost-return-nsec"), 0);
}

Test(stack_samples, a_thread_is_unwound_while_it_starts_another)
{
	run_ok("$TRACER --sample --no-children -- $PROGRAMS/cloner");
	assert_contains(whole_tree("cloner"), "~main(~start_child(");
}

/* The limit stays above what any default recording on the machine needs. */
Test(stack_samples, those_that_the_kernel_throttles_are_counted)
{
	struct outcome outcome = run_ok(
		"sh -c 'old=$(cat " SAMPLE_RATE "); trap \"echo $old >" SAMPLE_RATE "\" EXIT; "
		"echo 2000 >" SAMPLE_RATE " && $TRACER --sample=100us -- $PROGRAMS/busy 200'");

	assert_contains(outcome.err, "throttled the sampler; raise the sysctl");
	cr_assert_gt(number(report(), "stacks_throttled"), 0);
	cr_assert_geq(number(report(), "stacks_lost"), number(report(), "stacks_throttled"));

	run_ok("$TRACER --sample=10ms -- $PROGRAMS/busy 50");
	assert_number(number(report(), "stacks_throttled"), 0);
}
