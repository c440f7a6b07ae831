/* The job that tracer is for, on a real server under load. */
#include <unistd.h>

#include "harness.h"

E2E_SUITE(redis);

#define CLIENT "redis-cli -s socket "

Test(redis, keys_is_found_from_the_pid_alone_and_timed_as_redis_times_it)
{
	if (run("command -v redis-server").status != 0)
		cr_skip_test("redis-server is not installed");

	struct process server = start(
		"redis-server --port 0 --unixsocket socket --save '' --enable-debug-command local");

	await_output(&server, "eady to accept connections");
	run_ok(CLIENT "debug populate 1000000");

	struct process load = start("redis-benchmark -s socket -t get -r 1000000 -n 20000000 -q");
	struct process tracer = start_tracer(&server, "--long-running forever");

	run_ok(CLIENT "slowlog reset; " CLIENT "keys '*' > /dev/null; " CLIENT "debug sleep 0.3");

	struct outcome outcome = stop(&tracer, SIGINT);

	assert_number(outcome.status, 0);
	assert_contains(outcome.err,
			"blocked in clock_nanosleep, in debugCommand\n   main > aeMain > ");
	assert_contains(run_ok("$TRACER report --full").out,
			"% blocked in clock_nanosleep, in debugCommand\n  under main > aeMain > ");
	assert_contains(whole_tree("redis-server"), "call(keysCommand(");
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
