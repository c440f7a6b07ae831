/* Whole call trees of real compiled programs. */
#include "harness.h"

#include <criterion/parameterized.h>

E2E_SUITE(trees);

struct build {
	char name[24], exits[16];
};

ParameterizedTestParameters(trees, every_build_gives_the_same_tree)
{
	static struct build builds[] = {
		{ "gcc-O0-pie", "auto" },	   { "gcc-O0-nopie", "instruction" },
		{ "gcc-O2-pie", "auto" },	   { "gcc-O2-nopie", "instruction" },
		{ "clang-O0-pie", "instruction" }, { "clang-O0-nopie", "auto" },
		{ "clang-O2-pie", "instruction" }, { "clang-O2-nopie", "auto" },
		{ "gcc-O0-pie", "uretprobe" },	   { "gcc-O2-pie", "uretprobe" },
		{ "clang-O2-nopie", "uretprobe" }, { "gcc-O2-hardened", "auto" },
		{ "gcc-O2-gold", "auto" },	   { "clang-O2-lld", "auto" },
#ifdef __aarch64__
		{ "gcc-O2-retaa", "auto" },
#endif
	};

	return cr_make_param_array(struct build, builds, sizeof(builds) / sizeof(builds[0]));
}

ParameterizedTest(struct build *build, trees, every_build_gives_the_same_tree)
{
	struct outcome plain = run("$PROGRAMS/%s/shapes", build->name);
	struct outcome traced = run("$TRACER --all-methods --exits %s -- $PROGRAMS/%s/shapes",
				    build->exits, build->name);

	cr_assert_eq(traced.status, 7, "%s", traced.err);
	assert_text(traced.out, plain.out);
	assert_text(call_tree("shapes"),
		    "library_setup() main(spin() maybe() maybe(leaf()) "
		    "recurse(recurse(recurse(leaf()))) "
		    "indirect_tail(tail(maybe(leaf()))) "
		    "into_library(library_outer(library_inner())) into_libc() "
		    "choose(leaf()) choose() choose(spin()) choose(complain()) choose() choose() "
		    "choose() "
		    "unlikely_path(complain() complain() leaf()) grows_stack(leaf()) quit(");
}

Test(trees, functions_and_modules_can_be_chosen_and_left_out)
{
	run("$TRACER --all-methods -f 'l*' -f tail -x leaf -x '*setup' -- "
	    "$PROGRAMS/gcc-O2-pie/shapes");
	assert_text(call_tree("shapes"), "tail() library_outer(library_inner())");
	run("$TRACER --all-methods -m libshapes -- $PROGRAMS/gcc-O2-pie/shapes");
	assert_text(call_tree("shapes"), "library_setup() library_outer(library_inner())");
	run("$TRACER --all-methods -m shapes -m 'libc.so*' -f puts -f into_libc -- "
	    "$PROGRAMS/gcc-O2-pie/shapes");
	assert_text(call_tree("shapes"), "into_libc(puts())");
}

Test(trees, a_function_carries_its_file_and_line)
{
	for (int clang = 0; clang <= 1; clang++) {
		run("$TRACER --all-methods -f library_outer -- $PROGRAMS/%s-O2-pie/shapes",
		    clang ? "clang" : "gcc");

		json_t *function = named(json_object_get(report(), "functions"), "library_outer");

		assert_text(json_string_value(json_object_get(function, "module")), "libshapes.so");
		assert_contains(json_string_value(json_object_get(function, "source")),
				"programs/library.c");
		assert_number(number(function, "line"), 11);
	}
}

Test(trees, cpp_names_are_demangled)
{
	assert_text(run_ok("$TRACER --all-methods -f 'shop::*' -- $PROGRAMS/classes").out,
		    "122\nnegative\n122\n");
	assert_contains(run_ok("$TRACER dump").out,
			" classes shop::Cart::add (char const*) const ");
	run_ok("$TRACER --all-methods -f _ZN4shop4Cart3addEi -- $PROGRAMS/classes");
	assert_number(json_array_size(json_object_get(report(), "functions")), 1);
}

Test(trees, return_probes_are_automatic_only_for_leaves_of_a_program_without_signals)
{
	need_return_probes();

	struct process plain = start("$PROGRAMS/plain"), other = start_scenario("");

	await_output(&plain, "ready");

	const char *list = run_ok("$TRACER list -p %d", plain.pid).out;

	assert_contains(run_ok("$TRACER list -p %d -f t_leaf", plain.pid).out, "uretprobe");
	assert_number(count_text(list, "uretprobe"), 1);
	assert_number(count_text(run_ok("$TRACER list -p %d --exits instruction", plain.pid).out,
				 "uretprobe"),
		      0);
	assert_number(count_text(run_ok("$TRACER list -p %d", other.pid).out, "uretprobe"), 0);
	run_ok("$TRACER --all-methods -f 't_*' -- $PROGRAMS/plain");
	assert_text(call_tree("plain"), "t_caller(t_leaf())");
}

Test(trees, list_shows_sites_and_reasons)
{
	const char *list = run_ok("$TRACER list $PROGRAMS/gcc-O2-pie/shapes").out;

	assert_contains(list, "\t_start\tskipped: not entered by a call\n");
	assert_contains(list, IS_ARM64 ? " b to maybe\n" : " jmp to maybe\n");
	assert_number(count_text(list, ".cold"), 0);
}

Test(trees, odd_names_stay_text_everywhere)
{
	const char *closing =
		run_ok("$TRACER --all-methods -f 't_*' -- $PROGRAMS/scenarios names").err;
	const char *outputs[] = { closing, run_ok("$TRACER dump").out,
				  run_ok("$TRACER list $PROGRAMS/scenarios").out };

	for (size_t i = 0; i < 3; i++) {
		assert_contains(outputs[i], "t_\\x1b[31m\\xff<b>");
		cr_assert_not(strchr(outputs[i], '\033'));
	}
	assert_number(calls_of(report(), "t_\\x1b[31m\\xff<b>"), 1);
	cr_assert(named(json_object_get(report(), "threads"), "a\"\\x0a\\x1b*end"));
}
