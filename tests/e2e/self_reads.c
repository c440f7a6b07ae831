/* Programs that copy or hash their own code as they start. */
#include "harness.h"

E2E_SUITE(self_reads);

#define REMAPS "the program remaps a copy of this code"
#define HASHES "hashes this code as it starts; start it, then attach with -p"
#define GO_HASH "crypto/internal/fips140/sha256.(*Digest).Write"

/* Returns what tracer said. */
static const char *trace_unharmed(const char *setting, const char *options, const char *command)
{
	struct outcome traced =
		run_ok("env %s $TRACER --all-methods %s -- %s", setting, options, command);

	assert_text(traced.out, run_ok("env %s %s", setting, command).out);
	return traced.err;
}

static void assert_skipped(const char *function, const char *reason)
{
	const json_t *skipped = named(json_object_get(report(), "skipped"), function);

	cr_assert(skipped, "%s was not skipped", function);
	assert_contains(string(skipped, "reason"), reason);
}

static void assert_left_alone(const char *program, const char *reason, int calls_outside)
{
	assert_contains(trace_unharmed("", "-f 't_*'", text("$PROGRAMS/self_reader/%s", program)),
			reason);
	assert_skipped("t_inside", reason);
	if (calls_outside)
		assert_number(calls_of(report(), "t_outside"), calls_outside);
	else
		assert_skipped("t_outside", reason);
}

Test(self_reads, only_the_remapped_page_is_left_alone_if_it_is_known)
{
	assert_left_alone("moves", REMAPS, 1);
	assert_left_alone("moves_fixed_address", REMAPS, 1);
	assert_left_alone("moves_by_got", REMAPS, 1);
}

Test(self_reads, the_whole_file_is_left_alone_if_the_pages_are_found_at_run_time)
{
	assert_left_alone("maps_over", REMAPS, 0);
	assert_left_alone("looks_up", REMAPS, 0);
	assert_left_alone("preloaded", REMAPS, 0);
}

Test(self_reads, a_program_that_moves_generated_code_is_traced)
{
	trace_unharmed("", "-f 't_*'", "$PROGRAMS/self_reader/generates");
	assert_text(call_tree("generates"), "t_outside(t_inside())");
}

Test(self_reads, a_fips_module_is_left_alone_at_a_launch)
{
	assert_left_alone("boringssl", HASHES, 1);
	assert_left_alone("wolfcrypt", HASHES, 1);
}

Test(self_reads, a_fips_module_is_traced_after_an_attach)
{
	struct process target = start("$PROGRAMS/self_reader/boringssl ready");

	await_output(&target, "ready");

	struct process tracer = start_tracer(&target, "--all-methods -f 't_*'");

	assert_number(finish(&target).status, 0);
	finish(&tracer);
	assert_text(call_tree("boringssl"), "t_outside(t_inside())");
}

Test(self_reads, a_fips_module_is_left_alone_after_an_exec)
{
	struct process tracer = start("$TRACER --all-methods --match-later -f 't_*' -- sh -c "
				      "'exec $PROGRAMS/self_reader/boringssl ready'");

	await_output(&tracer, HASHES);
	assert_number(finish(&tracer).status, 0);
	assert_skipped("t_inside", HASHES);
}

static void require_newest_go(void)
{
	if (run("test -e $PROGRAMS/newest-go/stripped").status != 0)
		cr_skip_test("no Go 1.26 or later; set GO, or install micromamba");
}

static void trace_go(const char *setting, const char *program)
{
	trace_unharmed(setting, "-f 'main.t*' -f 'crypto/*'",
		       text("$PROGRAMS/newest-go/%s", program));
	assert_number(calls_of(report(), "main.tOuter"), 6);
}

Test(self_reads, gos_fips_module_is_left_alone_only_if_it_is_on)
{
	require_newest_go();
	trace_go("GODEBUG=fips140=on", "internal");
	assert_skipped(GO_HASH, HASHES);
	trace_go("GODEBUG=", "fips");
	assert_skipped(GO_HASH, HASHES);
	trace_go("GODEBUG=", "internal");
	cr_assert_gt(calls_of(report(), GO_HASH), 0);
}

Test(self_reads, boringcrypto_is_recognised_in_a_stripped_program)
{
	require_newest_go();
	assert_contains(
		trace_unharmed("", "-f '*SHA256*' -f 'main.t*'", "$PROGRAMS/newest-go/boring"),
		HASHES);
	assert_number(calls_of(report(), "main.tOuter"), 6);
}

Test(self_reads, node_is_left_alone_only_with_large_pages)
{
	if (run("grep -q _ZN4node25MapStaticCodeToLargePagesEv \"$(command -v node)\"").status != 0)
		cr_skip_test("no Node.js that can use large pages");
	assert_contains(trace_unharmed("", "-f uv_run", "node --use-largepages=on -p 1"), REMAPS);
	assert_contains(
		trace_unharmed("NODE_OPTIONS=--use-largepages=silent", "-f uv_run", "node -p 1"),
		REMAPS);
	trace_unharmed("", "-f uv_run", "node --use-largepages=off -p 1");
	cr_assert_gt(calls_of(report(), "uv_run"), 0);
}
