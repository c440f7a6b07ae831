#include "watch.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

WATCH_SUITE(watch);

#define TRACES INCIDENTS "/2*.trace"

static size_t count_files(const char *pattern)
{
	glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);

	size_t count = found.gl_pathc;

	globfree(&found);
	return count;
}

static json_t *report_on(const char *path)
{
	return json_loads(run_ok("$TRACER report --json %s", path).out, 0, NULL);
}

/* Over all incidents with that function on their stack. */
static long long count_in(const char *path, const char *function)
{
	const json_t *incidents = json_object_get(report_on(path), "incidents");
	long long count = 0;

	for (size_t i = 0; i < json_array_size(incidents); i++)
		if (strstr(stack_of(json_array_get(incidents, i)), function))
			count += number(json_array_get(incidents, i), "count");
	return count;
}

Test(watch, a_server_that_starts_later_is_caught_and_again_after_an_upgrade)
{
	struct process watch = start_watch("--requests"), server = start_named_server();
	json_t *first = provoke(&watch, &server, "job 1\n", "t_job");
	struct stat file;

	assert_text(string(first, "target"), server_name());
	assert_text(string(first, "request"), "job 1");
	assert_between(number(first, "duration_ns"), 45 * MILLISECOND, 60 * SECOND);
	assert_number(count_in(string(first, "trace"), "t_job"), 1);
	cr_assert(named(json_object_get(report_on(string(first, "trace")), "functions"), "t_sort"));
	cr_assert(stat(string(first, "trace"), &file) == 0 && (file.st_mode & 0777) == 0600);

	install_server();
	provoke(&watch, &server, "populate\n", "t_populate");
	stop(&server, SIGKILL);
	server = start_named_server();
	provoke(&watch, &server, "job 2\n", "t_job");
	stop_watch(&watch);
	cr_assert_geq(count_in(INCIDENTS "/", "t_job"), 2);
	cr_assert(named(json_object_get(report_on(INCIDENTS), "functions"), "t_populate"));
	run_ok("$TRACER view --no-open " INCIDENTS "/");
	assert_contains(read_file(INCIDENTS ".html"), "t_populate");
}

static void hold_up(const struct process *server, struct client holder, struct client waiter,
		    uint64_t ns)
{
	request(holder, "begin\n");
	send_text(waiter, "want\n");
	while (!strstr(read_file(text("/proc/%d/task/%d/wchan", server->pid, waiter.tid)), "futex"))
		clock_sleep(MILLISECOND);
	clock_sleep(ns);
	request(holder, "commit\n");
	await_answer(waiter);
	await_state(waiter.tid, 'S');
}

Test(watch, repeats_are_counted_across_a_kill_and_only_the_first_and_the_worst_are_kept)
{
	struct process server = start_named_server(), watch = start_watch("-t 10ms");
	struct client holder = connect_client(&server), waiter = connect_client(&server);

	hold_up(&server, holder, waiter, 30 * MILLISECOND);

	json_t *first = await_line(watch.out_path, "t_want", ".trace");

	while (!count_in(INCIDENTS, "t_want"))
		clock_sleep(50 * MILLISECOND);
	assert_contains(run("$TRACER watch --name none").err, "another watch");
	stop(&watch, SIGKILL);
	watch = start_watch("-t 10ms");
	for (int i = 0; i < 3; i++)
		hold_up(&server, holder, waiter, (uint64_t[]){ 300, 600, 20 }[i] * MILLISECOND);
	request(holder, "sync\n");
	await_line(watch.out_path, "t_serve", "t_sync");
	stop_watch(&watch);
	assert_number(count_in(INCIDENTS, "t_want"), 4);
	assert_number((long long)count_files(text(INCIDENTS "/*_%s_*", string(first, "id"))), 2);
	cr_assert_eq(access(string(first, "trace"), F_OK), 0);
	cr_assert_eq(
		access(string(await_line(watch.out_path, "t_want", "\"duration_ns\": 6"), "trace"),
		       F_OK),
		0);
}

Test(watch, a_stall_is_reported_while_it_lasts_and_counted_once)
{
	struct process server = start_named_server(), watch = start_watch("-t 500ms");
	struct client holder = connect_client(&server), waiter = connect_client(&server);

	request(holder, "begin\n");
	send_text(waiter, "want\n");

	json_t *stall = await_line(watch.out_path, "t_want", "\"ongoing\": true");

	assert_contains(string(stall, "text"), text("thread %d) held", holder.tid));
	assert_number(count_in(string(stall, "trace"), "t_want"), 1);
	request(holder, "commit\n");
	cr_assert_gt(
		number(await_line(watch.out_path, "t_want", "\"ongoing\": false"), "duration_ns"),
		number(stall, "duration_ns"));
	stop_watch(&watch);
	assert_number(count_in(INCIDENTS, "t_want"), 1);
	cr_assert_null(strstr(read_file(watch.out_path), text("\"tid\": %d,", holder.tid)));
}

Test(watch, the_oldest_files_give_way_and_no_other_file_is_touched)
{
	run_ok("mkdir " INCIDENTS);
	for (int day = 1; day <= 3; day++)
		run_ok("cp $DATA/format-1.trace " INCIDENTS
		       "/2020010%1$dT000000.000Z_0000000%1$d_1us_x.trace",
		       day);
	cr_assert_eq(truncate(INCIDENTS "/20200102T000000.000Z_00000002_1us_x.trace", 1 << 20), 0);
	run_ok("cp $PROGRAMS/troubles " INCIDENTS "/mine.trace");
	run_ok("echo damaged >" INCIDENTS "/summary.trace");

	struct process server = start_named_server(), watch = start_watch("--max-size 1M");

	provoke(&watch, &server, "job\n", "t_job");
	stop_watch(&watch);
	assert_number((long long)count_files(INCIDENTS "/2020*"), 1);
	assert_number((long long)count_files(INCIDENTS "/20200103*"), 1);
	assert_number((long long)count_files(INCIDENTS "/mine.trace"), 1);
	assert_text(read_file(INCIDENTS "/summary.trace.old"), "damaged\n");
}

Test(watch, a_full_disk_costs_traces_and_no_lines_and_leaves_no_part_of_a_file)
{
	mount_privately("tmpfs", "size=256k");

	struct process server = start_named_server(), watch = start_watch("--dir " MOUNT_POINT);

	while (access(MOUNT_POINT "/summary.trace", F_OK) < 0)
		clock_sleep(MILLISECOND);
	run("cat /dev/zero >" MOUNT_POINT "/filler");
	cr_assert(
		json_is_null(json_object_get(provoke(&watch, &server, "job\n", "t_job"), "trace")));
	await_output(&watch, "No space left");
	assert_number((long long)count_files(MOUNT_POINT "/2*"), 0);
	unlink(MOUNT_POINT "/filler");
	cr_assert_geq(
		count_in(string(provoke(&watch, &server, "populate\n", "t_populate"), "trace"),
			 "t_populate"),
		1);
	stop_watch(&watch);
	assert_contains(read_file(watch.err_path), "dropped:");
	cr_assert_geq(count_in(MOUNT_POINT, "t_job"), 1);
	assert_contains(run_ok("$TRACER report " MOUNT_POINT).out, "traces were not kept");
}

Test(watch, an_output_that_nobody_reads_holds_nothing_up)
{
	cr_assert_eq(mkfifo("pipe", 0600), 0);

	AUTO_CLOSE int pipe = open("pipe", O_RDWR | O_NONBLOCK);

	while (write(pipe, "x", 1) == 1)
		continue;

	struct process server = start_named_server(), watch = start_watch(">pipe");

	request(connect_client(&server), "job\n");
	while (!count_files(TRACES))
		clock_sleep(20 * MILLISECOND);
	stop_watch(&watch);
	assert_contains(read_file(watch.err_path), "dropped:");
}

#define CONTAINER "4f1c9a7be2d04c5d8e6f7a8b9c0d1e2f3a4b5c6d7e8f9a0b1c2d3e4f5a6b"

Test(watch, a_process_that_moves_into_a_cgroup_is_found_by_each_of_its_names)
{
	mount_privately("cgroup2", NULL);

	const char *unit = text("%s.service", server_name()),
		   *container = text("%04x" CONTAINER, getpid() % 65536),
		   *pod = text("%08x-1111-2222-3333-444455556666", getpid()),
		   *slice = text(MOUNT_POINT
				 "/%s/kubepods-pod%08x_1111_2222_3333_444455556666.slice",
				 unit, getpid()),
		   *scope = text("%s/cri-containerd-%s.scope", slice, container);
	const char *const targets[] = { text("--cgroup $PWD/" MOUNT_POINT "/%s/", unit),
					text("--cgroup %s", unit), text("--unit %s", server_name()),
					text("--container %.12s", container),
					text("--pod %s", pod) };

	if (run("mkdir -p %s", scope).status != 0)
		cr_skip_test("no cgroup can be made here");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		struct process server = start_named_server(),
			       watch = start_watch_with("", targets[i]);

		assert_contains(read_file(watch.err_path), "watching 0 processes");
		run_ok("echo %d >%s/cgroup.procs", server.pid, scope);
		provoke(&watch, &server, "job\n", "t_job");
		stop_watch(&watch);
		stop(&server, SIGKILL);
	}
	cr_assert(rmdir(scope) == 0 && rmdir(slice) == 0 &&
		  rmdir(text(MOUNT_POINT "/%s", unit)) == 0);
}

Test(watch, a_plain_recording_by_name_probes_a_process_that_starts_later)
{
	assert_contains(run("$TRACER --name %s", server_name()).err, "no running process matches");

	struct process first = start_named_server(),
		       tracer = start("$TRACER --name '%s*' -d forever -t 10ms -f 't_*'",
				      server_name());

	await_output(&tracer, "tracer: recording");
	stop(&first, SIGKILL);

	struct process second = start_named_server();
	struct client client = connect_client(&second);

	for (int i = 0; i < 200 && !totals_of(report(), "t_job", "measured"); i++)
		request(client, "job\n");
	first_screen(&tracer);
	assert_number(number(worst_on(client.tid, NULL, "t_job").occurrence, "pid"), second.pid);
	cr_assert_gt(calls_of(report(), "t_job"), 0);
}

Test(watch, the_capabilities_of_the_service_are_enough)
{
	const char *listed =
		strstr(read_file(text("%s/watch/tracer-watch@.service", getenv("PROGRAMS"))),
		       "\nAmbientCapabilities=");
	char capabilities[256] = "";

	if (access("/usr/bin/setpriv", X_OK) < 0)
		cr_skip_test("this machine has no setpriv");
	for (const char *at = listed + 1;
	     (at = strstr(at, "CAP_")) && at < strchr(listed + 1, '\n'); at++)
		snprintf(strchr(capabilities, '\0'), 32, ",+%.*s", (int)strcspn(at + 4, " \n"),
			 at + 4);
	run_ok("mkdir -m 777 " INCIDENTS);

	struct process server = start_named_server();
	struct process watch =
		start_watch_with(text("setpriv --reuid 65534 --regid 65534 --clear-groups "
				      "--inh-caps -all%1$s --ambient-caps -all%1$s",
				      capabilities),
				 text("--name %s", server_name()));

	install_server();
	assert_contains(string(provoke(&watch, &server, "job\n", "t_job"), "text"), "troubles.c:");
}

Test(watch, mistakes_are_refused_with_the_fix)
{
	static const char *const cases[][2] = {
		{ "", "no target was named" },
		{ "--container web", "docker ps" },
		{ "--pod web-7d4b9", "kubectl" },
		{ "--name none -t 10us", "1ms or more" },
		{ "--name none --listen nowhere", ":PORT" },
		{ "--name none --otlp collector:4317", "no HTTP URL" },
		{ "--name none --dir /proc/none", "--dir" },
		{ "--name none --token-file /dev/null", "longer word" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct outcome outcome = run("$TRACER watch %s", cases[i][0]);

		assert_between(outcome.status, 1, 2);
		assert_contains(outcome.err, cases[i][1]);
	}
	assert_contains(run("$TRACER report /proc").err, "'tracer watch' has written");
}

static void start_client(const struct process *server, const char *client)
{
	start("python3 $PROGRAMS/languages/load.py %ld 100 %s",
	      strtol(read_file(server->out_path) + strlen("port"), NULL, 10), client);
}

static struct process start_runtime(const char *program)
{
	if (access("/usr/bin/python3", X_OK) < 0)
		cr_skip_test("this machine has no Python");
	run_ok("ln -sf %s %s", program, server_name());

	struct process server = start("./%s $PROGRAMS/languages/server.py", server_name());

	await_output(&server, "ready");
	return server;
}

Test(watch, a_python_that_starts_later_has_its_own_frames)
{
	struct process watch = start_watch(""), server = start_runtime("/usr/bin/python3");

	start_client(&server, "/hog:0.2");
	await_line(watch.out_path, "in hog_the_gil (server.py:", "do_GET");
	stop_watch(&watch);
}

Test(watch, a_goroutine_that_never_answers_is_a_stall)
{
	struct process watch = start_watch(""),
		       server = start_runtime("$PROGRAMS/languages/debian-go");

	start_client(&server, "/nap:0.3");
	await_line(watch.out_path, "blocked in sleep", "");
	start_client(&server, "/hang:0");
	await_line(watch.out_path, "blocked in select", "\"ongoing\": true");
	stop_watch(&watch);
}
