/* Where names come from when a program is stripped, deleted or in a container. */
#include "harness.h"

E2E_SUITE(names);

#define TREE "t_outer(t_repeat(t_quick()))"

static void assert_named(const char *prefix, const char *program)
{
	run_ok("%s $TRACER --all-methods -f 't_*' -- $PROGRAMS/stripped/%s repeat 1", prefix,
	       program);
	assert_text(call_tree(program), TREE);
}

Test(names, from_a_debug_link_with_lines_and_from_mini_debug_info)
{
	assert_named("", "mini");
	assert_named("", "by-checksum");
	assert_named("", "linked");
	assert_contains(run_ok("$TRACER dump").out, "programs/scenarios.c\n");
}

Test(names, another_builds_debug_file_is_not_used)
{
	run_ok("cp $PROGRAMS/stripped/linked $PROGRAMS/stripped/by-checksum .; cp $PROGRAMS/stacks "
	       "linked.debug");
	assert_number(
		count_text(run_ok("$TRACER list linked; $TRACER list by-checksum").out, "\tt_"), 0);
}

Test(names, from_debuginfod)
{
	if (run("command -v debuginfod").status != 0)
		cr_skip_test("debuginfod is not installed");

	/* Its server listens on every address, so this one gets a network with only loopback. */
	run_ok("mkdir served; cp $PROGRAMS/stripped/.debug/linked.debug served");
	enter_private_network();

	struct process server = start("debuginfod -d :memory: -p 8002 -F served");

	await_output(&server, "http server");
	run_ok("export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1; i=0; "
	       "until DEBUGINFOD_CACHE_PATH=$PWD/$i $TRACER list $PROGRAMS/stripped/bare -f t_nap; "
	       "do "
	       "test $((i += 1)) -lt 100 || exit 1; sleep 0.2; done");
	assert_named("DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=http://127.0.0.1:8002 "
		     "no_proxy=127.0.0.1",
		     "bare");
}

Test(names, from_gos_own_table)
{
	run_ok("$TRACER --all-methods -f main.tDescend -- $PROGRAMS/stripped/goroutines");
	assert_number(calls_of(report(), "main.tDescend"), 8LL * 20);
}

static const char *bare_name(const char *function)
{
	const char *line = run_ok("$TRACER list $PROGRAMS/scenarios -f %s", function).out;

	return text("bare+0x%llx", strtoull(strchr(line, '\t'), NULL, 16));
}

Test(names, a_function_without_one_is_shown_by_its_address)
{
	run_ok("$TRACER --all-methods -- $PROGRAMS/stripped/bare repeat 1");
	assert_contains(call_tree("bare"), text("%s(%s(%s()))", bare_name("t_outer"),
						bare_name("t_repeat"), bare_name("t_quick")));
}

static void assert_traced(struct process *target, pid_t pid)
{
	struct process tracer =
		start_tracer(&(struct process){ .pid = pid }, "--all-methods -f 't_*'");

	finish(target);
	assert_number(finish(&tracer).status, 0);
	assert_text(call_tree("app"), TREE);
	assert_number(number(named(json_object_get(report(), "threads"), "app"), "tid"), pid);
}

Test(names, from_the_running_file_when_it_has_been_replaced)
{
	run_ok("cp $PROGRAMS/scenarios app");

	struct process target = start("./app --wait repeat 1");

	await_output(&target, "ready");
	run_ok("rm app; cp $PROGRAMS/stacks app");
	assert_traced(&target, target.pid);
}

Test(names, by_build_id_inside_a_container_whose_links_stay_inside_it)
{
	run_ok("id=$(cat $PROGRAMS/stripped/build-id); mkdir -p "
	       "root/usr/lib/debug/.build-id/${id%%/*}; "
	       "cp $PROGRAMS/stripped/bare root/app; cp $PROGRAMS/stripped/.debug/linked.debug "
	       "root/names; "
	       "ln -s /names root/usr/lib/debug/.build-id/$id.debug; "
	       "cp -L --parents " LOADER " root; cp -L " LIBC " root/usr/lib");

	struct process container = start("unshare --pid --mount --fork --kill-child --propagation "
					 "unchanged chroot root /app --wait repeat 1");

	await_output(&container, "ready");
	assert_traced(&container, (pid_t)strtol(read_file(text("/proc/%d/task/%d/children",
							       container.pid, container.pid)),
						NULL, 10));
}
