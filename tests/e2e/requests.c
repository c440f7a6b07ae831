/* Which request slow work was serving, and how it differs from the usual. */
#include <sys/stat.h>

#include "troubles.h"

E2E_SUITE(requests);

static const char *request_of(struct found found)
{
	return json_string_value(json_object_get(found.occurrence, "request")) ?: "(none)";
}

static unsigned mode_of(const char *path)
{
	struct stat status;

	cr_assert_eq(stat(path, &status), 0);
	return status.st_mode & 0777;
}

static void assert_not_stored(const char *secret)
{
	assert_number(run("grep -qa '%s' tracer.trace", secret).status, 1);
}

Test(requests, none_is_kept_unless_it_is_asked_for)
{
	struct process server = start_troubles("");
	struct client client = connect_client(&server);

	umask(022);

	struct process tracer = record_troubles(&server, "");

	request(client, "job 4711-private\n");
	first_screen(&tracer);
	assert_text(request_of(worst_on(client.tid, NULL, "t_job")), "(none)");
	assert_not_stored("4711-private");
	assert_not_stored("127.0.0.1");
	assert_number(mode_of("tracer.trace"), 0644);
}

Test(requests, the_slow_one_is_named_among_fast_ones_with_its_peer_and_the_usual_time)
{
	for_each_probing(options)
	{
		struct process server = start_troubles("");
		struct client client = connect_client(&server);
		struct process tracer = record_troubles(&server, text("--requests %s", *options));
		struct sockaddr_in own = { 0 };

		for (int i = 0; i < 20; i++)
			request(client,
				i == 10 ? "GET /compute?page=2 HTTP/1.1\r\nCookie: id=s3cret\r\n"
					  "Authorization: Bearer s3cret\r\n\r\n"
					: "GET /quick HTTP/1.1\r\n\r\n");
		assert_contains(first_screen(&tracer), "\n   GET /compute?page=2 HTTP/1.1\n");

		struct found found = worst_on(client.tid, NULL, "t_compute");
		const json_t *usual = json_object_get(found.incident, "usual");

		getsockname(client.fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
		assert_text(request_of(found), "GET /compute?page=2 HTTP/1.1");
		assert_text(string(found.occurrence, "peer"),
			    text("127.0.0.1:%d", ntohs(own.sin_port)));
		assert_number(number(usual, "count"), 20);
		assert_between(number(usual, "duration_ns"), 1, found.duration / 2);
		assert_not_stored("s3cret");
		stop(&server, SIGKILL);
	}
}

Test(requests, the_rest_of_a_header_and_encrypted_bytes_are_not_shown)
{
	static const char encrypted[] = "\x17\x03\x03\x00\x09\x91job\xfe\x02\xa7Q\x80";
	struct process server = start_troubles("");
	struct client split = connect_client(&server), secure = connect_client(&server);
	struct process tracer = record_troubles(&server, "--requests");

	request_and_block(&server, split, "GET /unanswered HTTP/1.1\r\nCookie: id=", "ignored");
	request(split, "s3cret-job\r\n\r\n");
	send_bytes(secure, encrypted, sizeof(encrypted) - 1);
	await_state(await_answer(secure), 'S');
	first_screen(&tracer);
	assert_text(request_of(worst_on(split.tid, NULL, "t_job")), "(none)");
	assert_text(request_of(worst_on(secure.tid, NULL, "t_job")), "(none)");
	assert_contains(string(worst_on(secure.tid, NULL, "t_job").occurrence, "peer"),
			"127.0.0.1:");
	assert_not_stored("s3cret");
}

Test(requests, every_file_that_is_made_from_them_is_private)
{
	struct process server = start_troubles("");

	umask(022);

	struct process tracer = record_troubles(&server, "--requests");

	assert_number(mode_of("tracer.trace"), 0600);
	run_ok("$TRACER snapshot -p %d -o snapshot", server.pid);
	kill(tracer.pid, SIGUSR1);
	await_output(&tracer, "wrote tracer.1.trace");
	first_screen(&tracer);
	run_ok("$TRACER convert --to classic -o converted");
	run_ok("$TRACER view --no-open -o page");
	for (const char *const *path =
		     (const char *const[]){ "tracer.trace", "tracer.1.trace", "snapshot",
					    "converted", "page", NULL };
	     *path; path++)
		cr_assert_eq(mode_of(*path), 0600, "%s", *path);
}

Test(requests, contexts_are_read_from_a_pointer_and_from_an_array)
{
	for_each_probing(options)
	{
		struct process server = start_troubles("");
		struct client client = connect_client(&server);
		struct process tracer = record_troubles(
			&server, text("--context current_job --context current_user %s", *options));

		request(client, "job\n");
		first_screen(&tracer);
		assert_text(request_of(worst_on(client.tid, NULL, "t_job")),
			    "nightly export | carol");
		assert_number(mode_of("tracer.trace"), 0600);
		stop(&server, SIGKILL);
	}
}

Test(requests, arguments_are_typed_from_dwarf)
{
	struct process server = start_troubles("");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "--args t_look_up --args 't_add_*'");

	request(client, "arguments\n");
	assert_contains(first_screen(&tracer), "t_look_up usually takes about");
	assert_text(string(worst_on(client.tid, NULL, "t_look_up").occurrence, "args"),
		    "t_look_up(id=-7, weight=?, name=\"bob\\x1b[31m\", flags=200, is_slow=true, "
		    "password [hidden]) = \"found\"");
	assert_text(string(worst_on(client.tid, NULL, "t_add_pair").occurrence, "args"),
		    "t_add_pair(extra=-3, ...) = 27");
	assert_not_stored("hunter2");
}

Test(requests, without_dwarf_arguments_are_registers_and_an_outer_calls_count_too)
{
	run_ok("cp $PROGRAMS/no-dwarf/troubles .");

	struct process server = start("./troubles");

	await_output(&server, "ready");

	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "--args t_add_pair --args t_job");

	request(client, "arguments job\n");
	first_screen(&tracer);

	const char *pair = string(worst_on(client.tid, NULL, "t_add_pair").occurrence, "args");

	assert_contains(pair, "fffd 0xa 0x14 ");
	assert_contains(pair, ") = 0x1b");
	assert_contains(string(worst_on(client.tid, NULL, "t_sort").occurrence, "args"),
			"t_job(registers ");
}

Test(requests, options_that_cannot_work_are_refused_with_the_reason)
{
	static const struct {
		const char *options, *said;
		int status;
	} cases[] = {
		{ "--context no_such_name", "no global variable", 1 },
		{ "--args no_such_name", "matches no function", 1 },
		{ "--requests --stream", "use --long-running", 2 },
		{ "--args t_job --probe none", "places no probes", 2 },
		{ "--context a --context b --context c --context d --context e", "at most 4", 2 },
	};
	struct process server = start_troubles("");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct outcome outcome = run("$TRACER -p %d %s", server.pid, cases[i].options);

		assert_contains(outcome.err, cases[i].said);
		assert_number(outcome.status, cases[i].status);
	}
}

Test(requests, callees_are_listed_by_share)
{
	struct process server = start_troubles("nice -n -20");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "--probe none");

	request(client, "compute\n");
	first_screen(&tracer);

	const json_t *incident = worst_on(client.tid, NULL, "t_compute").incident,
		     *callees = json_object_get(incident, "callees");
	const char *all = string(incident, "function");
	long long last = 50;

	for (size_t i = 0; i < json_array_size(callees); i++) {
		assert_between(number(json_array_get(callees, i), "percent"), 10, last);
		last = number(json_array_get(callees, i), "percent");
		all = text("%s %s", all, string(json_array_get(callees, i), "calls"));
	}
	/* On a busy machine one of them can come to more than half, and is then in the stack. */
	if (strcmp(string(incident, "function"), "t_compute") != 0)
		all = text("%s %s", json_dumps(json_object_get(incident, "stack"), 0),
			   json_dumps(json_object_get(incident, "elsewhere"), 0));
	assert_contains(all, "t_scan");
	assert_contains(all, "t_sort");
}

Test(requests, a_large_part_outside_the_stack_is_shown_too)
{
	struct process server = start_troubles("nice -n -20");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "--probe none");

	request(client, "merge\n");
	assert_contains(first_screen(&tracer), "%  elsewhere: t_merge > t_scan");

	const json_t *parts =
		json_object_get(worst_on(client.tid, NULL, "t_sort").incident, "elsewhere");

	assert_number((long long)json_array_size(parts), 1);
	assert_between(number(json_array_get(parts, 0), "percent"), 15, 49);
}

Test(requests, diff_puts_first_the_function_that_got_slower)
{
	struct process server = start_troubles("nice -n -20");
	struct client client = connect_client(&server);

	for (int is_after = 0; is_after < 2; is_after++) {
		struct process tracer = start_tracer(
			&server, "--stream -f 't_s[co]*' -f t_format -f t_job -f t_populate");

		for (int i = 0; i < 10 + 2 * is_after; i++)
			request(client, is_after ? "job populate\n" : "job\n");
		first_screen(&tracer);
	}

	json_t *difference = json_loads(
		run_ok("$TRACER diff --json tracer.trace.old tracer.trace").out, 0, NULL);
	const json_t *first = json_array_get(json_object_get(difference, "functions"), 0);

	assert_text(string(difference, "basis"), "calls");
	assert_text(string(first, "name"), "t_populate");
	cr_assert(json_is_true(json_object_get(first, "conclusive")));
	cr_assert_geq(number(first, "change_ns"), 12 * (long long)(60 * MILLISECOND));
	json_decref(difference);
}

Test(requests, the_report_is_one_screen_in_every_mode_and_on_a_narrow_terminal)
{
	static const char *const modes[] = { "--requests", "--all-methods", "--stream", "--sample",
					     "--no-explain" };
	struct process server = start_troubles("");
	struct client client = connect_client(&server);

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct process tracer = start_tracer(&server, text("-d forever %s", modes[i]));

		request(client, "compute arguments job populate\n");
		assert_contains(first_screen(&tracer),
				text("troubles on %.*s, 20", 63,
				     strtok((char *)run_ok("uname -n").out, "\n")));

		const char *narrow =
			run_ok("script -qec 'stty cols 40; $TRACER report' /dev/null").out;

		assert_between(count_text(narrow, "\n"), 10, 40);
		assert_contains(narrow, "More: tracer report --full");
		cr_assert_gt(count_text(run_ok("$TRACER report --full").out, "\n"),
			     count_text(run_ok("$TRACER report").out, "\n"));
	}
}

Test(requests, a_password_on_a_command_line_is_not_stored)
{
	assert_contains(run_ok("$TRACER -- $PROGRAMS/plain --password s3cret").err,
			"--password [hidden]");
	assert_not_stored("s3cret");
}
