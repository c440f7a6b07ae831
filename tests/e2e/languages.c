/* The default command on a loaded server in each language. A comment marks each slow line. */
#include "troubles.h"

E2E_SUITE(languages);

#define LANGUAGES "$PROGRAMS/languages/"
#define NODE_WITH_MAP "node --expose-gc --perf-basic-prof --interpreted-frames-native-stack "
#define JAVA "java -XX:+PreserveFramePointer -XX:+UseG1GC -cp " LANGUAGES " Server"

/* As "server.go:12". */
static const char *line_of(const char *file, const char *comment)
{
	const char *found = run_ok("grep -nE '(//|#) %s$' " LANGUAGES "%s", comment, file).out;

	return text("%s:%ld", file, strtol(found, NULL, 10));
}

static struct process start_server(const char *command)
{
	if (access("/usr/bin/python3", X_OK) < 0)
		cr_skip_test("this machine has no Python, which the clients are written in");
	enter_private_network();

	struct process server = start("%s", command);

	await_output(&server, "ready");
	return server;
}

/* `clients` is as load.py takes them. */
static struct process start_load(const struct process *server, const char *clients)
{
	long port = strtol(read_file(server->out_path) + strlen("port"), NULL, 10);
	struct process load = start("python3 " LANGUAGES "load.py %ld 100 %s", port, clients);

	await_output(&load, "loading");
	return load;
}

static const char *record(pid_t pid, const char *options)
{
	struct outcome outcome = run_ok("$TRACER -p %d --long-running 2s %s", pid, options);
	const char *screen = strstr(outcome.err, "tracer: recording");

	cr_assert_leq(count_text(screen, "\n"), 40, "%s", screen);
	return screen;
}

static const char *screen_under(const struct process *server, const char *clients,
				const char *options)
{
	struct process load = start_load(server, clients);
	const char *screen = record(server->pid, options);

	stop(&load, SIGKILL);
	return screen;
}

/* The worst one of that function with that cause. */
static const json_t *incident_in(const char *function, const char *cause)
{
	struct findings all = list_occurrences(report());

	for (const struct found *each = all.items; each < all.items + all.count; each++) {
		const char *name = json_string_value(json_object_get(each->incident, "function"));

		/* On a busy machine, work that computes may wait for a CPU longer than it runs. */
		bool is_preempted = strcmp(cause, "running") == 0 && has_cause(each, "runnable");

		if (name && strcmp(name, function) == 0 && (has_cause(each, cause) || is_preempted))
			return each->incident;
	}
	cr_assert_fail("nothing %s in %s:\n%s", cause, function, all.listing);
	return NULL;
}

/* A tick comes just after a slow instruction, which may be on the line of the loop. */
static void check_inlined(const char *program, const char *source, const char *function)
{
	struct process server = start_server(program);
	const char *screen = screen_under(&server, "/:0.1", "");
	const json_t *incident = incident_in(function, "running");
	long line = strtol(line_of(source, "summing") + strlen(source) + 1, NULL, 10);

	assert_between(number(incident, "line"), line - 1, line);
	cr_assert(json_is_true(json_object_get(incident, "inlined")));
	assert_contains(screen,
			text("%s (inlined, %s:%lld)", function, source, number(incident, "line")));
}

Test(languages, an_inlined_function_is_named_in_cpp)
{
	check_inlined(LANGUAGES "inlined", "inlined.cpp", "shop::Cart::total");
}

Test(languages, an_inlined_function_is_named_in_rust)
{
	if (IS_ARM64 && run("test -x " LANGUAGES "rust").status != 0)
		cr_skip_test("Rust is not cross-built");
	check_inlined(LANGUAGES "rust", "inlined.rs", "inlined::total");
}

Test(languages, inlined_calls_are_read_from_a_separate_debug_file)
{
	if (access("/usr/bin/objcopy", X_OK) < 0)
		cr_skip_test("this machine has no objcopy");
	run_ok("objcopy --only-keep-debug " LANGUAGES "inlined shop.debug");
	run_ok("objcopy --strip-all --add-gnu-debuglink=shop.debug " LANGUAGES "inlined shop");
	check_inlined("./shop", "inlined.cpp", "shop::Cart::total");
}

static void check_go(const char *program)
{
	if (run("test -x " LANGUAGES "%s", program).status != 0)
		cr_skip_test("there is no Go 1.26 or later");

	struct process server = start_server(text(LANGUAGES "%s", program));
	const char *screen =
		screen_under(&server, "/fast:0.01 /slow:0.2 /rebuild:0.1 /lookup:0.01", "");
	const json_t *lookup = incident_in("main.lookUp", "blocked");

	assert_contains(screen, "main.renderReport");
	assert_contains(screen, "main.mixBits");
	assert_contains(screen, text("main.lookUp (%s)", line_of("server.go", "locking")));
	assert_contains(screen, line_of("server.go", "rebuilding"));
	assert_contains(stack_of(json_object_get(lookup, "culprit")), "main.rebuildIndex");
	assert_between(number(incident_in("main.rebuildIndex", "blocked"), "max_ns"),
		       120 * MILLISECOND, SECOND);

	screen = screen_under(&server, "/job:0.05 /c:0.05", "--requests");
	assert_contains(screen, "GET /job");
	assert_contains(screen, line_of("server.go", "asking"));
	assert_text(string(json_object_get(incident_in("main.askWorker", "blocked"), "wait"),
			   "park_reason"),
		    "chan receive");
	assert_contains(screen, "wait_in_c");
	assert_contains(screen_under(&server, "/dump:0.1 /nap:0", ""), "stopped by the runtime");
}

Test(languages, goroutines_are_explained_in_debians_go)
{
	check_go("debian-go");
}

Test(languages, goroutines_are_explained_in_the_newest_go_stripped)
{
	check_go("newest-go");
}

/* Whether any thread that held another up was sampled under that function. */
static bool has_culprit_in(const char *function)
{
	struct findings all = list_occurrences(report());

	for (const struct found *each = all.items; each < all.items + all.count; each++) {
		const json_t *culprit = json_object_get(each->incident, "culprit");

		if (has_cause(each, "blocked") && json_is_object(culprit) &&
		    strstr(stack_of(culprit), function))
			return true;
	}
	return false;
}

static void check_python(const char *python)
{
	struct process server = start_server(text("%s " LANGUAGES "server.py", python));
	const char *screen = screen_under(&server, "/quick:0.01 /slow:0.3 /hog:0.4", "");

	assert_contains(screen, text("hog_the_gil (%s)", line_of("server.py", "hogging")));
	assert_contains(screen, "slow_view");
	assert_contains(screen, line_of("server.py", "rendering"));
	assert_contains(screen, "blocked on the GIL");
	cr_assert(has_culprit_in("do_GET > "), "%s", screen);
	assert_contains(screen_under(&server, "/collect:0.1", ""), "collecting garbage");
}

Test(languages, a_slow_view_and_a_gil_hog_are_named_in_debians_python)
{
	check_python("/usr/bin/python3");
}

static void compare_with_py_spy(const char *python)
{
	const char *py_spy = conda_program("py-spy", "py-spy");
	struct process target = start_server(text("%s " LANGUAGES "stacks.py", python));

	run_ok("$TRACER -p %d --sample=10ms -d 300ms", target.pid);

	struct outcome dump = run("%s dump --json --pid %d >py-spy.json", py_spy, target.pid);

	if (strstr(dump.err, "Unsupported version"))
		cr_skip_test("py-spy does not know this Python");
	cr_assert_eq(dump.status, 0, "%s", dump.err);
	run_ok("$TRACER report --json >report.json");
	run_ok("$TRACER convert --to folded tracer.trace -o stacks.folded");
	assert_text(run_ok("python3 " LANGUAGES
			   "compare_stacks.py stacks.folded report.json py-spy.json")
			    .out,
		    "6 of 6 agree\n");
}

Test(languages, stacks_agree_with_py_spy_in_debians_python)
{
	compare_with_py_spy("/usr/bin/python3");
}

#define TEST_PYTHON(minor)                                                                         \
	Test(languages, a_slow_view_and_a_gil_hog_are_named_in_python_3_##minor)                   \
	{                                                                                          \
		check_python(conda_program("python3." #minor, "python3"));                         \
	}                                                                                          \
	Test(languages, stacks_agree_with_py_spy_in_python_3_##minor)                              \
	{                                                                                          \
		compare_with_py_spy(conda_program("python3." #minor, "python3"));                  \
	}

TEST_PYTHON(9)
TEST_PYTHON(10)
TEST_PYTHON(11)
TEST_PYTHON(12)
TEST_PYTHON(13)
TEST_PYTHON(14)
TEST_PYTHON(15)

Test(languages, an_unknown_python_gets_native_frames_and_a_line_that_says_so)
{
	struct process target = start_server(LANGUAGES "future_python");
	const char *said = run_ok("$TRACER -p %d --sample -d 200ms", target.pid).err;

	assert_number(count_text(said, "does not know the layout of Python 3.99"), 1);
	assert_contains(whole_tree("future_python"), "~_PyEval_EvalFrameDefault(");
}

static void check_node(pid_t pid, const struct process *server)
{
	struct process load = start_load(server, "/fast:0.01 /parse:0.3 /collect:0.3");
	const char *screen = record(pid, "");

	stop(&load, SIGKILL);
	assert_contains(screen, "blocking the event loop");
	assert_contains(screen, "parseUpload");
	assert_contains(screen, "collecting garbage");
	assert_contains(stack_of(incident_in("parseUpload", "running")), "Builtin_JsonParse");
}

Test(languages, a_large_json_parse_is_named_in_node)
{
	struct process server = start_server(NODE_WITH_MAP LANGUAGES "server.js");

	check_node(server.pid, &server);
	assert_contains(run_ok("$TRACER report").out, line_of("server.js", "parsing"));
	unlink(text("/tmp/perf-%d.map", server.pid));
}

Test(languages, a_jitdump_names_node_too)
{
	struct process server = start_server(
		"node --expose-gc --perf-prof --interpreted-frames-native-stack " LANGUAGES
		"server.js");

	check_node(server.pid, &server);
}

Test(languages, the_map_is_found_inside_a_container)
{
	struct process server = start_server(
		"unshare --pid --mount --fork --kill-child sh -c 'exec 3<" LANGUAGES "server.js; "
		"mount -t tmpfs none /tmp; cd /tmp; cat <&3 >server.js; exec " NODE_WITH_MAP
		"server.js'");
	const char *child = read_file(text("/proc/%d/task/%d/children", server.pid, server.pid));

	check_node((pid_t)strtol(child, NULL, 10), &server);
}

Test(languages, without_a_map_the_flag_is_named_and_so_is_the_native_part)
{
	struct process server = start_server("node " LANGUAGES "server.js");
	const char *screen = screen_under(&server, "/parse:0.2", "");

	assert_contains(screen, "--perf-basic-prof");
	assert_contains(screen, "JsonPars");
	cr_assert_null(strstr(screen, "parseUpload"), "%s", screen);
}

Test(languages, the_flag_is_named_too_if_no_script_has_been_compiled)
{
	struct process server = start_server("node --jitless " LANGUAGES "server.js");

	assert_contains(screen_under(&server, "/parse:0.2", ""), "--perf-basic-prof");
}

Test(languages, a_slow_method_and_a_full_collection_are_named_in_java)
{
	if (run("command -v java").status)
		cr_skip_test("this machine has no Java");

	struct process server = start_server(JAVA);

	assert_contains(screen_under(&server, "/slow:0.1", ""), "Compiler.perfmap");
	run_ok("jcmd %d Compiler.perfmap", server.pid);

	const char *screen = screen_under(&server, "/fast:0.02 /slow:0.2 /collect:0.5", "");

	unlink(text("/tmp/perf-%d.map", server.pid));
	assert_contains(screen, "Server.priceOrders");
	assert_contains(screen, "a pause of all threads to collect garbage");
}
