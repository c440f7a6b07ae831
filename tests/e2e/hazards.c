/* Programs and surroundings that tracers are known to break, or to be wrong about. */
#include <errno.h>
#include <sys/mount.h>

#include "harness.h"

E2E_SUITE(hazards);

#define TRACE_ALL "$TRACER --all-methods -f 't_*' "
#define REPEAT_TREE "t_outer(t_repeat(t_quick()))"
#define PATCHED "its code in memory differs from its file"

static void trace_unharmed(const char *command, int status)
{
	struct outcome untraced = run("%s", command), traced = run(TRACE_ALL "-- %s", command);

	assert_number(untraced.status, status);
	cr_assert_eq(traced.status, status, "%d:\n%s", traced.status, traced.err);
	assert_text(traced.out, untraced.out);
}

static const char *skip_reason_of(const json_t *summary, const char *function)
{
	const json_t *skipped = named(json_object_get(summary, "skipped"), function);

	return skipped ? json_string_value(json_object_get(skipped, "reason")) : "not skipped";
}

Test(hazards, cancellation_unwinds_the_calls_and_runs_the_handlers)
{
	for (int unwinding = 0; unwinding <= 1; unwinding++) {
		trace_unharmed(text("$PROGRAMS/%shazards deferred asynchronous",
				    unwinding ? "unwinding/" : ""),
			       0);
		assert_text(call_tree("deferred"),
			    "t_guarded(t_block()! t_clean_up())! t_clean_up()");
		assert_text(call_tree("asynchronous"),
			    "t_guarded(t_spin()! t_clean_up())! t_clean_up()");
	}
}

Test(hazards, odd_returns_and_odd_code_are_traced_or_left_alone)
{
	trace_unharmed("$PROGRAMS/hazards vfork twice backtrace data ifuncs seccomp", 3);
	assert_text(call_tree("vfork"), "t_spawn(t_step()) t_step()");
	assert_text(call_tree("twice"), "t_twice(t_mark() t_step() t_step())");
	assert_text(call_tree("backtrace"), "t_look_back(t_caller() t_next())");
	/* On arm64 the load says just which bytes are data. */
	assert_text(call_tree("data"),
		    IS_ARM64 ? "t_jumps_over() t_reads_itself()" : "t_jumps_over()");
	assert_text(skip_reason_of(report(), "t_reads_itself"),
		    IS_ARM64 ? "not skipped" : "may have data among its code");
	/* arm64's C library does not call memcpy's ifunc itself, so its pick is not known in time.
	 */
	assert_text(call_tree("ifuncs"),
		    IS_ARM64 ? "t_into_ifunc(t_picked(t_step())) t_copy(end-unknown()) t_length() "
			       "t_copy(end-unknown()) t_length()"
			     : "t_into_ifunc(t_picked(t_step())) t_copy() t_length() t_copy() "
			       "t_length()");
	assert_text(call_tree("seccomp"), "t_step() t_picked(t_step())");
}

Test(hazards, exclusive_loops_and_literal_pools_are_traced_and_unharmed)
{
	if (!IS_ARM64)
		cr_skip_test("only arm64 has them");
	assert_text(run_ok(TRACE_ALL "-- $PROGRAMS/exclusives").out,
		    "300 300\nd65f03c0\n14000400d65f03c0\n14000400d65f03c0\n");

	json_t *summary = report();

	assert_text(skip_reason_of(summary, "t_add_below"), "not skipped");
	assert_text(skip_reason_of(summary, "t_pool"), "not skipped");
	assert_number(calls_of(summary, "t_add_below"), 400);
	assert_number(calls_of(summary, "t_pool"), 3);
	assert_contains(call_tree("exclusives"), "t_add_below() t_pool() t_pool() t_pool()");
}

static bool has_avx(void)
{
#ifdef __x86_64__
	return __builtin_cpu_supports("avx");
#else
	return false;
#endif
}

Test(hazards, avx_instructions_at_the_start_of_a_function_still_run)
{
	if (!has_avx())
		cr_skip_test("this CPU has no AVX");
	trace_unharmed("$PROGRAMS/hazards avx", 0);
	assert_text(call_tree("avx"), "t_vmovd() t_vzeroupper()");
}

Test(hazards, patched_code_is_skipped_and_another_tracers_breakpoints_are_no_patch)
{
	struct process target = start("$PROGRAMS/patched");

	await_output(&target, "ready");

	struct process first = start_tracer(&target, "--all-methods -f 't_*' -o first.trace");

	remove_control_socket(&target);

	struct process second = start_tracer(&target, "--all-methods -f 't_*'");

	assert_text(finish(&target).out, "ready\n2 3 1\n");
	assert_number(finish(&first).status, 0);
	assert_number(finish(&second).status, 0);
	assert_text(call_tree("patched"), "t_neighbour()");

	json_t *summary = report();

	assert_text(skip_reason_of(summary, "t_rewritten"), PATCHED);
	assert_text(skip_reason_of(summary, "t_relocated"), PATCHED);
	assert_contains(run_ok("$TRACER list $PROGRAMS/patched | grep t_relocated").out, PATCHED);
}

Test(hazards, a_target_on_overlayfs)
{
	mount_privately("tmpfs", "");
	run_ok("cd " MOUNT_POINT "; mkdir lower upper work merged; cp $PROGRAMS/scenarios lower");
	if (mount("overlay", MOUNT_POINT "/merged", "overlay", 0,
		  "lowerdir=" MOUNT_POINT "/lower,upperdir=" MOUNT_POINT "/upper,"
		  "workdir=" MOUNT_POINT "/work") < 0) {
		cr_assert_eq(errno, ENODEV, "%s", strerror(errno));
		cr_skip_test("this kernel has no overlayfs");
	}
	trace_unharmed(MOUNT_POINT "/merged/scenarios repeat 1", 0);
	assert_text(call_tree("scenarios"), REPEAT_TREE);
}

Test(hazards, tracer_in_a_pid_namespace_uses_its_ids)
{
	mount_privately("tmpfs", "");
	run_ok("unshare --pid --fork --kill-child --mount-proc --propagation unchanged " TRACE_ALL
	       "-- $PROGRAMS/scenarios repeat 1");
	assert_text(call_tree("scenarios"), REPEAT_TREE);

	json_t *summary = report();

	cr_assert_lt(number(summary, "pid"), 100);
	assert_number(number(named(json_object_get(summary, "threads"), "scenarios"), "tid"),
		      number(summary, "pid"));
}
