#include "harness.h"

E2E_SUITE(via_loader);

Test(via_loader, a_program_and_its_libraries_are_traced_from_their_first_call)
{
	run("$TRACER --all-methods -- $PROGRAMS/gcc-O2-pie/shapes");

	const char *direct = call_tree("shapes");

	assert_contains(direct, "main(");
	assert_number(run("$TRACER --all-methods -- " LOADER " $PROGRAMS/gcc-O2-pie/shapes").status,
		      7);
	assert_text(call_tree(IS_ARM64 ? "ld-linux-aarch6" : "ld-linux-x86-64"), direct);
}

Test(via_loader, the_program_and_not_the_loader_is_the_executable)
{
	run_ok("$TRACER -- " LOADER " $PROGRAMS/busy");
	assert_text(run_ok("grep -a -m 1 -o '\\[module\\].[a-z]*' tracer.trace").out,
		    "[module]\tbusy\n");
}

Test(via_loader, a_static_program_that_the_loader_executes_is_traced)
{
	run_ok("$TRACER --all-methods -f 't_*' -- " LOADER " $PROGRAMS/static/scenarios repeat 1");
	assert_text(call_tree("scenarios"), "t_outer(t_repeat(t_quick()))");
}
