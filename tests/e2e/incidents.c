/* Slow work is found with and without probes, and waiting for work is not. */
#include "incidents.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "programs/server.h"

E2E_SUITE(incidents);

/* Without probes, a much shorter wait for input is not even sampled. */
#define IDLE_TIME (700 * MILLISECOND)
/* For exact counts, to which a brief preemption would add. */
#define ONLY_SLOW_REQUESTS "-t 50ms"

static const char *const probings[] = { "-d forever", "-d forever --probe none" };

#define for_each_probing(options)                                                                  \
	for (const char *const *options = probings; options < probings + ARRAY_SIZE(probings);     \
	     options++)

/* The server's work on a request lies between `sent` and `over`. */
struct exchange {
	struct answer answer;
	long long sent, over;
};

static struct process start_server(const char *path, int workers)
{
	struct process server = start("$PROGRAMS/server %s %d", path, workers);

	await_output(&server, "ready");
	return server;
}

static void send_request(int client, enum request request)
{
	cr_assert_eq(send(client, &(char){ (char)request }, 1, MSG_NOSIGNAL), 1);
}

static struct answer ask(int client, enum request request)
{
	struct answer answer = { 0 };

	send_request(client, request);
	while (!answer.is_last_part)
		if (recv(client, &answer, sizeof(answer), MSG_WAITALL) != sizeof(answer))
			cr_assert_fail("the server did not answer");
	return answer;
}

static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	cr_assert_eq(connect(client, (struct sockaddr *)&address, sizeof(address)), 0);
	return client;
}

static struct exchange exchange(int client, enum request request)
{
	struct exchange done = { .sent = (long long)clock_now() };

	done.answer = ask(client, request);
	done.over = ask(client, REQUEST_QUICK).began;
	return done;
}

/* So that the functions that every request calls are muted. */
static void make_hot(int client)
{
	for (uint64_t end = clock_now() + 300 * MILLISECOND; clock_now() < end;)
		ask(client, REQUEST_QUICK);
}

static pid_t await_sleep(pid_t pid)
{
	while (!strstr(read_file(text("/proc/%d/stat", pid)), ") S "))
		clock_sleep(MILLISECOND);
	return pid;
}

/* After this, the server has been seen to wait for a request. Returns the serving process. */
static pid_t settle(int client)
{
	await_sleep((pid_t)ask(client, REQUEST_QUICK).pid);
	return await_sleep((pid_t)ask(client, REQUEST_QUICK).pid);
}

static const char *end_recording(struct process *tracer)
{
	struct outcome outcome = stop(tracer, SIGINT);

	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	return outcome.err;
}

static size_t count_during(struct findings all, pid_t tid, long long start, long long end,
			   struct found *last)
{
	size_t count = 0;

	for (const struct found *each = all.items; each < all.items + all.count; each++) {
		if (number(each->occurrence, "tid") == tid && each->start < end &&
		    each->end > start) {
			*last = *each;
			count++;
		}
	}
	return count;
}

static struct found only_during(struct findings all, pid_t tid, long long start, long long end)
{
	struct found found;
	size_t count = count_during(all, tid, start, end, &found);

	cr_assert_eq(count, 1, "%zu occurrences on %d from %lld to %lld:\n%s", count, tid, start,
		     end, all.listing);
	return found;
}

/* The request must be one occurrence, with both of its ends measured. */
static struct found assert_found(struct findings all, const struct exchange *request,
				 const char *function)
{
	const struct answer *work = &request->answer;
	/* Near either end, a preemption can be an occurrence of its own. */
	long long margin = (work->ended - work->began) / 3;
	struct found found =
		only_during(all, (pid_t)work->pid, work->began + margin, work->ended - margin);

	assert_number(number(found.occurrence, "pid"), work->pid);
	assert_number(found.uncertainty, 0);
	cr_assert_not(is_lower_bound(&found));
	assert_between(found.start, request->sent, work->began);
	assert_between(found.end, work->ended, request->over);
	/* There, one wait's stack can use up the time allowed for copying those of the next. */
	if (getenv("IS_EMULATED") && json_array_size(json_object_get(found.incident, "stack")) <= 1)
		return found;
	assert_contains(stack_of(found.incident), text("t_serve_client > t_handle > %s", function));
	/* An emulator takes interrupts only at a few places, which may be in any inlined callee. */
	if (!getenv("IS_EMULATED") || has_cause(&found, "blocked"))
		assert_text(string(found.incident, "function"),
			    has_cause(&found, "blocked") ? function : "use_cpu");
	return found;
}

static void assert_computed(struct findings all, const struct exchange *request,
			    const char *function)
{
	struct found found = assert_found(all, request, function);
	bool had_the_cpu = 4 * request->answer.cpu_ns > 3 * found.duration;

	cr_assert(has_cause(&found, "running") || (!had_the_cpu && (has_cause(&found, "runnable") ||
								    has_cause(&found, "tracer"))),
		  "%s", describe(&found));
	cr_assert(json_is_null(json_object_get(found.incident, "wait")));
}

static void assert_blocked(const struct found *found, const char *system_call)
{
	if (!is_lower_bound(found) && found->duration > 2 * SLOW_NS && has_cause(found, "runnable"))
		return;
	cr_assert(has_cause(found, "blocked"), "%s", describe(found));
	assert_contains(string(json_object_get(found->incident, "wait"), "system_call"),
			system_call);
}

Test(incidents, a_slow_request_among_many_is_one_exact_occurrence)
{
	struct process server = start_server("socket", 0);
	int client = connect_to("socket");

	for_each_probing(options)
	{
		struct process tracer = start_tracer(&server, *options);

		make_hot(client);

		struct exchange whole = exchange(client, REQUEST_COMPUTE);
		struct exchange in_parts = exchange(client, REQUEST_IN_PARTS);

		assert_contains(end_recording(&tracer), "t_compute");

		struct findings all = list_occurrences(report());

		assert_computed(all, &whole, "t_compute");
		assert_computed(all, &in_parts, "t_send_in_parts");
	}
}

Test(incidents, a_request_that_polls_for_a_latch_or_a_reply_is_blocked)
{
	struct process server = start_server("socket", 0);
	int client = connect_to("socket");

	for_each_probing(options)
	{
		struct process tracer = start_tracer(&server, *options);

		settle(client);
		make_hot(client);

		struct exchange latched = exchange(client, REQUEST_LATCH);
		struct exchange passed_on = exchange(client, REQUEST_UPSTREAM);

		end_recording(&tracer);

		struct findings all = list_occurrences(report());
		struct found found = assert_found(all, &latched, "t_await_latch");

		assert_blocked(&found, "epoll_");
		found = assert_found(all, &passed_on, "t_ask_upstream");
		assert_blocked(&found, "poll");
	}
}

static void assert_idle_at(struct findings all, pid_t pid, long long time)
{
	struct found found;

	if (count_during(all, pid, time, time, &found))
		cr_assert_fail("it was idle at %lld: %s", time, describe(&found));
}

/* One client pauses after an answer, and one after a request that got none. A worker has neither.
 */
Test(incidents, waiting_for_a_request_is_no_incident)
{
	for_each_probing(options)
	{
		const char *path = text("socket%td", options - probings);
		struct process server = start_server(path, 3);
		struct process tracer = start_tracer(&server, *options);
		int answered = connect_to(path), ignored = connect_to(path);
		pid_t pids[] = { settle(answered), settle(ignored) };
		long long idle_at[2];

		/* The first waits end with a request, and the second with the recording. */
		for (size_t i = 0; i < 2; i++) {
			settle(answered);
			settle(ignored);
			send_request(ignored, REQUEST_UNANSWERED);
			await_output(&server, i ? "ignored\nignored" : "ignored");
			await_sleep(pids[1]);
			clock_sleep(i ? 20 * MILLISECOND : IDLE_TIME);
			idle_at[i] = (long long)clock_now();
		}
		end_recording(&tracer);

		struct findings all = list_occurrences(report());

		for (size_t i = 0; i < 4; i++)
			assert_idle_at(all, pids[i / 2], idle_at[i % 2]);
		for (size_t i = 0; i < all.count; i++)
			cr_assert(all.items[i].start > idle_at[0] || all.items[i].end < idle_at[0],
				  "%s", describe(&all.items[i]));
		finish(&server);
	}
}

/* The idle calls are older than the stuck one, so they would have been printed by then. */
Test(incidents, live_prints_a_stuck_request_and_no_wait_for_one)
{
	struct process server = start_server("socket", 4);
	struct process tracer = start_tracer(&server, "-d forever --live " ONLY_SLOW_REQUESTS);
	int answered = connect_to("socket"), ignored = connect_to("socket");
	int stuck = connect_to("socket");

	settle(answered);
	settle(ignored);
	settle(stuck);
	send_request(ignored, REQUEST_UNANSWERED);
	await_output(&server, "ignored");
	send_request(stuck, REQUEST_HANG);
	await_output(&tracer, "t_handle > t_await_latch");
	settle(answered);
	settle(ignored);
	/* Calls are printed in order, so this one comes after the waits that have just ended. */
	ask(ignored, REQUEST_COMPUTE);
	await_output(&tracer, "t_compute");

	const char *said = read_file(tracer.err_path);

	end_recording(&tracer);
	cr_assert_eq(count_text(said, "stuck: "), 1, "%s", said);
	cr_assert(!strstr(said, "t_next_request"), "%s", said);
}

Test(incidents, a_request_that_is_stuck_at_the_end_has_a_lower_bound)
{
	for_each_probing(options)
	{
		const char *path = text("socket%td", options - probings);
		struct process server = start_server(path, 2);
		struct process tracer = start_tracer(&server, *options);
		int hanging = connect_to(path), spinning = connect_to(path);
		pid_t pids[] = { settle(hanging), settle(spinning) };
		long long sent = (long long)clock_now();

		send_request(hanging, REQUEST_HANG);
		send_request(spinning, REQUEST_SPIN);
		await_output(&server, "hanging");
		await_output(&server, "spinning");
		await_sleep(pids[0]);

		long long stuck_by = (long long)clock_now();

		clock_sleep(200 * MILLISECOND);

		long long stuck_until = (long long)clock_now();

		end_recording(&tracer);
		finish(&server);

		struct findings all = list_occurrences(report());

		for (size_t i = 0; i < 2; i++) {
			struct found found = only_during(all, pids[i], stuck_until, stuck_until);

			cr_assert(is_lower_bound(&found), "%s", describe(&found));
			assert_between(found.start, sent, stuck_until);
			assert_text(string(found.incident, "function"),
				    i ? "t_spin" : "t_await_latch");
			if (i == 0) {
				assert_between(found.start, sent, stuck_by);
				assert_blocked(&found, "epoll_");
			}
		}
	}
}

static const json_t *report_with(const char *arguments)
{
	json_t *parsed = json_loads(run_ok("$TRACER report --json %s", arguments).out, 0, NULL);

	cr_assert(parsed);
	return parsed;
}

/* As the count and the total of the incidents in this function say, not their occurrences. */
static void assert_totals(const json_t *summary, const char *function, long long count,
			  long long total_ns)
{
	const json_t *incidents = json_object_get(summary, "incidents");

	for (size_t i = 0; i < json_array_size(incidents); i++) {
		const json_t *incident = json_array_get(incidents, i);
		const char *name = json_string_value(json_object_get(incident, "function"));

		if (name && strcmp(name, function) == 0) {
			count -= number(incident, "count");
			total_ns -= number(incident, "total_ns");
		}
	}
	cr_assert(!count && !total_ns, "%lld occurrences and %lld ns are missing from:\n%s", count,
		  total_ns, list_occurrences(summary).listing);
}

Test(incidents, a_time_range_chooses_occurrences_and_converting_keeps_them)
{
	struct process server = start_server("socket", 0);
	int client = connect_to("socket");
	struct process tracer = start_tracer(&server, "-d forever " ONLY_SLOW_REQUESTS);
	struct exchange requests[3];
	struct found found[3];

	for (size_t i = 0; i < 3; i++)
		requests[i] = exchange(client, REQUEST_LATCH);
	end_recording(&tracer);

	const json_t *whole = report();
	struct findings all = list_occurrences(whole);

	for (size_t i = 0; i < 3; i++)
		found[i] = assert_found(all, &requests[i], "t_await_latch");

	long long middle_us = (found[1].start + found[1].duration / 2 - trace_start_ns()) / 1000;

	assert_totals(whole, "t_await_latch", 3,
		      found[0].duration + found[1].duration + found[2].duration);
	assert_totals(report_with(text("--since %lldus", middle_us)), "t_await_latch", 2,
		      found[1].duration + found[2].duration);
	assert_totals(report_with(text("--until %lldus", middle_us)), "t_await_latch", 2,
		      found[0].duration + found[1].duration);
	assert_totals(report_with(text("--since %lldus --until %lldus", middle_us, middle_us + 1)),
		      "t_await_latch", 1, found[1].duration);

	static const char *const formats[] = { "v2", "classic" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		run_ok("$TRACER convert --to %s -o converted", formats[i]);
		cr_assert(json_equal(json_object_get(report_with("converted"), "incidents"),
				     json_object_get(whole, "incidents")),
			  "they differ in %s", formats[i]);
	}
}

Test(incidents, a_snapshot_has_them_and_none_is_counted_twice)
{
	struct process server = start_server("socket", 0);
	int client = connect_to("socket");

	for_each_probing(options)
	{
		struct process tracer =
			start_tracer(&server, text("%s -o final " ONLY_SLOW_REQUESTS, *options));
		struct exchange requests[3];

		for (size_t taken = 1; taken <= 3; taken++) {
			long long total_ns = 0;

			requests[taken - 1] = exchange(client, REQUEST_LATCH);
			if (taken < 3) {
				run_ok("$TRACER snapshot -p %d -o tracer.trace", server.pid);
			} else {
				end_recording(&tracer);
				run_ok("cp final tracer.trace");
			}

			const json_t *summary = report();
			struct findings all = list_occurrences(summary);

			for (size_t i = 0; i < taken; i++)
				total_ns +=
					assert_found(all, &requests[i], "t_await_latch").duration;
			assert_totals(summary, "t_await_latch", (long long)taken, total_ns);
		}
	}
}

static void find_the_slow_worker(int workers)
{
	struct process server = start_server("socket", workers);
	struct process tracer = start_tracer(&server, "-d forever");

	/* The kernel takes the workers in turn. */
	for (int i = 0; i < 100; i++) {
		AUTO_CLOSE int other = connect_to("socket");

		ask(other, REQUEST_QUICK);
	}

	struct exchange slow = exchange(connect_to("socket"), REQUEST_COMPUTE);

	end_recording(&tracer);
	finish(&server);
	assert_number(summary_number("tracer-processes"), workers + 1);
	assert_computed(list_occurrences(report()), &slow, "t_compute");
}

Test(incidents, the_slow_one_of_200_processes_is_named)
{
	find_the_slow_worker(200);
}

Test(incidents, the_slow_one_of_1000_processes_is_named)
{
	if (getenv("IS_EMULATED"))
		cr_skip_test("so many processes take too long under emulation");
	find_the_slow_worker(1000);
}

Test(incidents, a_list_of_pids_takes_in_those_processes_and_no_other)
{
	struct process servers[3];
	struct exchange requests[3];
	struct found unused;

	for (size_t i = 0; i < 3; i++)
		servers[i] = start_server(text("socket%zu", i), 0);

	struct process tracer =
		start("$TRACER -p %d,%d -d forever", servers[0].pid, servers[1].pid);

	await_output(&tracer, "tracer: recording");
	for (size_t i = 0; i < 3; i++)
		requests[i] = exchange(connect_to(text("socket%zu", i)), REQUEST_COMPUTE);
	end_recording(&tracer);

	struct findings all = list_occurrences(report());

	assert_computed(all, &requests[0], "t_compute");
	assert_computed(all, &requests[1], "t_compute");
	assert_number(count_during(all, servers[2].pid, 0, requests[2].over, &unused), 0);
	assert_number(summary_number("tracer-processes"), 2);
}

Test(incidents, seventy_processes_are_all_probed)
{
	enum {
		WORKERS = 70
	};
	struct process server = start_server("socket", WORKERS);
	struct process tracer =
		start_tracer(&server, "-d forever --probe all --max-overhead off -f t_await_latch");
	int clients[WORKERS];
	struct answer answer;

	/* A connection stays open, so each has a worker of its own. */
	for (size_t i = 0; i < WORKERS; i++)
		send_request(clients[i] = connect_to("socket"), REQUEST_LATCH);
	for (size_t i = 0; i < WORKERS; i++)
		cr_assert_eq(recv(clients[i], &answer, sizeof(answer), MSG_WAITALL),
			     sizeof(answer));
	end_recording(&tracer);
	finish(&server);

	const json_t *summary = report();

	assert_number(number(summary, "processes_only_sampled"), 0);
	assert_number(calls_of(summary, "t_await_latch"), WORKERS);
}

static size_t count_measured(const json_t *summary, const char *prefix)
{
	const json_t *functions = json_object_get(summary, "functions");
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(functions); i++) {
		const json_t *totals = json_array_get(functions, i);

		count += strncmp(string(totals, "name"), prefix, strlen(prefix)) == 0 &&
			 strcmp(string(totals, "kind"), "measured") == 0;
	}
	return count;
}

Test(incidents, a_go_handler_is_the_incident_and_its_runtime_is_probed_only_on_request)
{
	char *rest = (char *)run_ok("$TRACER -- $PROGRAMS/handlers").out;
	const json_t *summary = report();
	struct findings all = list_occurrences(summary);
	long long longest = 0, count = 0;

	for (long long took; (took = strtoll(rest, &rest, 10));)
		longest = took > longest ? took : longest;
	for (const struct found *each = all.items; each < all.items + all.count; each++) {
		const char *function =
			json_string_value(json_object_get(each->incident, "function"));

		/* A slow machine can add a wait for a CPU, or for a probe, in the same function. */
		if (function && strcmp(function, "main.handle") == 0 &&
		    has_cause(each, "blocked")) {
			assert_between(each->duration, 200 * MILLISECOND, longest);
			assert_number(each->uncertainty, 0);
			count++;
		}
	}
	cr_assert_eq(count, 6, "%s", all.listing);
	assert_number(count_measured(summary, "runtime."), 0);
	/* The runtime's assembly routines, whose names have no package, were left out too. */
	run_ok("$TRACER -x '*body' -x 'gcWriteBarrier*' -- $PROGRAMS/handlers");
	assert_number(number(report(), "functions_traced"), number(summary, "functions_traced"));
	run_ok("$TRACER -f main.handle -f 'runtime.main' -- $PROGRAMS/handlers");
	assert_number(count_measured(report(), "runtime."), 1);
}
