/* The job that tracer is for, on a real server under load. */
#include <unistd.h>

#include "base/text.h"
#include "harness.h"

E2E_SUITE(redis);

#define CLIENT "redis-cli -s socket "

static struct process start_redis(int keys)
{
	if (run("command -v redis-server").status != 0)
		cr_skip_test("redis-server is not installed");

	struct process server = start(
		"redis-server --port 0 --unixsocket socket --save '' --enable-debug-command local");

	await_output(&server, "eady to accept connections");
	run_ok(CLIENT "debug populate %d", keys);
	return server;
}

/* Whether the first call of `callee` in a tree is inside one of `caller`. Both end in "(". */
static bool is_under(const char *tree, const char *callee, const char *caller)
{
	const char *end = strstr(tree, callee);
	int depth = 0;

	for (const char *at = tree; end && at < end; at++) {
		if (depth) {
			depth += (*at == '(') - (*at == ')');
		} else if (text_starts_with(at, caller)) {
			depth = 1;
			at += strlen(caller) - 1;
		}
	}
	return depth > 0;
}

/* Light enough for an emulated machine, where the breaker may leave only the samples. */
Test(redis, the_default_recording_finds_keys_under_its_callers)
{
	struct process server = start_redis(200000);
	struct process tracer = start_tracer(&server, "--long-running forever");

	run_ok("redis-benchmark -s socket -t get -r 200000 -n 2000 -c 2 -q");
	assert_text(run_ok(CLIENT "keys '*' | grep -c key:").out, "200000\n");
	assert_number(stop(&tracer, SIGINT).status, 0);

	const char *tree = whole_tree("redis-server");

	cr_assert(is_under(tree, "keysCommand(", "processCommand("), "%s",
		  run_ok("$TRACER report").out);
	assert_text(run_ok(CLIENT "dbsize").out, "200000\n");
}

Test(redis, keys_is_found_from_the_pid_alone_and_timed_as_redis_times_it)
{
	if (getenv("IS_EMULATED"))
		cr_skip_test("an emulator places probes so slowly that the breaker removes them");

	struct process server = start_redis(1000000);
	struct process load = start("redis-benchmark -s socket -t get -r 1000000 -n 20000000 -q");
	struct process tracer = start_tracer(&server, "--long-running forever");

	run_ok(CLIENT "slowlog reset; " CLIENT "keys '*' > /dev/null; " CLIENT "debug sleep 0.3");

	struct outcome outcome = stop(&tracer, SIGINT);

	assert_number(outcome.status, 0);
	assert_contains(outcome.err,
			"blocked in clock_nanosleep, in debugCommand\n   main > aeMain > ");
	assert_contains(run_ok("$TRACER report --full").out,
			"% blocked in clock_nanosleep, in debugCommand\n  under main > aeMain > ");
	/* A sample of the GET before it can share the frame of that muted caller. */
	cr_assert(is_under(whole_tree("redis-server"), "keysCommand(", "call("));
	assert_number(stop(&load, SIGKILL).status, 128 + SIGKILL);

	const char *slow_log = run_ok(CLIENT "slowlog get 128 | grep -B1 -x keys").out;
	long long logged_ns = 1000 * strtoll(slow_log, NULL, 10);
	json_t *summary = report(), *keys = totals_of(summary, "keysCommand", "measured");

	cr_assert(keys);
	assert_number(number(keys, "calls"), 1);
	cr_assert_leq(llabs(number(keys, "max_ns") - logged_ns), logged_ns / 20);
	cr_assert_gt(json_array_size(json_object_get(summary, "muted")), 20);
	assert_text(run_ok(CLIENT "dbsize").out, "1000000\n");
}
