/* Go's function table and its pointer to the running goroutine, however a file was linked. */
#include "harness.h"

E2E_SUITE(go_linking);

#define CALL "main.tOuter(main.tInner())"

static int count_goroutines(void)
{
	const json_t *threads = json_object_get(report(), "threads");
	int count = 0;

	for (size_t i = 0; i < json_array_size(threads); i++)
		count += strcmp(string(json_array_get(threads, i), "name"), "goroutine") == 0;
	return count;
}

static void assert_goroutines_are_apart(const char *toolchain)
{
	static const char *const programs[] = { "internal", "no-locals", "external", "stripped",
						"pie",	    "lld",	 "host" };

	for (size_t i = 0; i < sizeof(programs) / sizeof(*programs); i++) {
		const char *path = text("$PROGRAMS/%s/%s", toolchain, programs[i]);

		assert_text(run_ok("$TRACER --all-methods -f 'main.t*' -- %s", path).out,
			    run_ok("%s", path).out);
		cr_assert_eq(count_goroutines(), 6, "%s:\n%s", path, run_ok("$TRACER report").out);
		assert_text(call_tree("goroutine"),
			    CALL " " CALL " " CALL " " CALL " " CALL " " CALL);
	}
}

Test(go_linking, each_goroutine_has_its_own_calls_with_debians_go)
{
	assert_goroutines_are_apart("debian-go");
}

Test(go_linking, each_goroutine_has_its_own_calls_with_the_newest_go)
{
	if (run("test -e $PROGRAMS/newest-go/stripped").status != 0)
		cr_skip_test("no Go 1.26 or later; set GO, or install micromamba");
	assert_goroutines_are_apart("newest-go");
}

Test(go_linking, the_goroutine_pointer_is_found_in_a_plugin)
{
	assert_contains(run_ok("$TRACER list $PROGRAMS/debian-go/plugin.so -f '*.tOuter'").out,
			"\tentry ");
}

Test(go_linking, without_the_goroutine_pointer_only_c_is_traced)
{
	const char *list = "$TRACER list $PROGRAMS/debian-go/no-pointer";

	if (IS_ARM64)
		cr_skip_test("on arm64 it is in a register");
	assert_contains(run_ok("%s -f main.tOuter", list).out,
			"skipped: Go's pointer to the running goroutine was not found");
	assert_contains(run_ok("%s -f x_cgo_init", list).out, "\tentry ");
}
