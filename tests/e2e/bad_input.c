/* Each mistake gets one line with the cause and the fix, and leaves no file behind. */
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

E2E_SUITE(bad_input);

static void expect_refusal(int status, const char *command, const char *message)
{
	struct outcome outcome = run("%s", command);

	cr_expect_eq(outcome.status, status, "%s gave %d", command, outcome.status);
	cr_expect(strstr(outcome.err, message), "%s said: %s", command, outcome.err);
	cr_expect_eq(count_text(outcome.err, "\n"), 1, "%s said: %s", command, outcome.err);
	cr_expect_str_eq(outcome.out, "");
	cr_expect_eq(count_text(run_ok("ls").out, "tracer.trace"), 0, "%s left a file", command);
}

Test(bad_input, usage_errors)
{
	static const char *const cases[][2] = {
		{ "", "use 'tracer -p PID' for a running process, or 'tracer -- COMMAND'" },
		{ "-p redis", "'redis' is not a process id" },
		{ "-p 12,x", "'x' is not a process id" },
		{ "-p", "-p needs a value" },
		{ "-p 1 -- true", "choose one target" },
		{ "-p 1 -t 5", "--threshold: '5' needs a unit" },
		{ "-p 1 --long-running soon", "'soon' is not a time" },
		{ "-p 1 -d 0", "a recording of no length" },
		{ "-p 1 --long-running 1s -d 2s", "two different durations" },
		{ "-p 1 --long-running --all-methods", "a recording has one mode" },
		{ "-p 1 --all-methods -t 1ms", "--threshold does not apply" },
		{ "-p 1 --all-methods=yes", "--all-methods takes no value" },
		{ "-p 1 --max-overhead 200", "is not a percentage" },
		{ "-p 1 --buffer 1G", "out of range" },
		{ "-p 1 --exits fast", "write auto, uretprobe or instruction" },
		{ "-p 1 --treshold 1ms", "did you mean --threshold?" },
		{ "-p 1 --thresh 1ms", "did you mean --threshold?" },
		{ "-p 1 -f ''", "the pattern is empty" },
		{ "4242", "write -p 4242" },
		{ "./server --port 1", "write -- ./server" },
		{ "reprot", "did you mean 'tracer report'?" },
		{ "--", "nothing follows --" },
		{ "list", "list takes one target" },
		{ "-p 1 --stream --sample", "choose --stream or --sample" },
		{ "-p 1 --sample 5", "--sample: '5' needs a unit" },
		{ "-p 1 --sample 1us", "give an interval from 50us" },
		{ "-p 1 --sample --alloc-counts", "--sample places no probes" },
		{ "-p 1 --clock gpu", "write wall, dual or thread-cpu" },
		{ "-p 1 --max-size 10", "give 4k or more" },
		{ "-p 1 --trigger parse", "write it in quotes" },
		{ "-p 1 --trigger 'parse>5'", "needs a unit" },
		{ "-p 1 --stream --trigger 'a>1ms'", "--trigger saves the rings of --all-methods" },
		{ "-p 1 --all-methods --live", "for --live use --stream" },
		{ "-p 1 --count page-faults,joules", "'joules' is not a counter; choose among" },
		{ "-p 1 --span gc=start", "is not NAME=BEGIN,END" },
		{ "-p 1 --span lost=a,b", "traces use the name 'lost'" },
		{ "snapshot", "'tracer snapshot -p PID'" },
		{ "stop 4242", "'tracer stop -p PID'" },
		{ "report a b", "one file too many" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		expect_refusal(2, text("$TRACER %s", cases[i][0]), cases[i][1]);
}

Test(bad_input, ids_that_are_not_processes)
{
	struct process target = start_scenario("idle 1");

	send_line(&target);
	await_output(&target, "parked");
	expect_refusal(1, "$TRACER -p 4194305", "there is no process 4194305");
	expect_refusal(1,
		       text("$TRACER -p $(ls /proc/%d/task | grep -vx %d)", target.pid, target.pid),
		       text("is a thread of process %d; use -p %d", target.pid, target.pid));
	kill(target.pid, SIGKILL);
	cr_assert_eq(waitid(P_PID, (id_t)target.pid, &(siginfo_t){ 0 }, WEXITED | WNOWAIT), 0);
	expect_refusal(1, text("$TRACER -p %d", target.pid), "has already exited");
}

Test(bad_input, a_kernel_thread)
{
	if (strcmp(read_file("/proc/2/comm"), "kthreadd\n") != 0)
		cr_skip_test("no kernel thread is visible in this pid namespace");
	expect_refusal(1, "$TRACER -p 2", "is a kernel thread");
}

Test(bad_input, a_32_bit_target)
{
	if (IS_ARM64)
		cr_skip_test("the 32-bit program is for x86");
	expect_refusal(1, "$TRACER list $PROGRAMS/i386", "is a 32-bit program");

	struct process target = start("$PROGRAMS/i386");

	if (!prints_before_ending(&target, "ready"))
		cr_skip_test("this kernel does not run 32-bit programs");
	expect_refusal(1, text("$TRACER -p %d", target.pid), "is a 32-bit program");
	expect_refusal(125, "$TRACER -- $PROGRAMS/i386", "is a 32-bit program");
}

Test(bad_input, no_privileges)
{
	struct process target = start_scenario("");

	run_ok("cp $TRACER $DATA/format-1.trace .");
	expect_refusal(1, text("$PROGRAMS/as_nobody 0 ./tracer -p %d", target.pid),
		       "run tracer with sudo");
	expect_refusal(1, text("$PROGRAMS/as_nobody 0 ./tracer list -p %d", target.pid),
		       "run tracer with sudo");
	assert_contains(run_ok("$PROGRAMS/as_nobody 0 ./tracer report format-1.trace").out,
			"Slowest calls");
}

Test(bad_input, patterns_and_paths)
{
	static const char *const cases[][2] = {
		{ "-f t_reqest", "-f 't_reqest' matches no function; did you mean t_request" },
		{ "-f t_nap -f zzzzzz", "-f 'zzzzzz' matches no function" },
		{ "--keep t_nab", "did you mean t_nap" },
		{ "-f malloc",
		  "matches only in libc.so.6, which is not being traced; add -m libc.so.6" },
		{ "-m libz", "-m 'libz' matches no file; add --match-later if it is loaded later, "
			     "or choose among scenarios, " },
		{ "--trigger 't_npa>1ms'",
		  "--trigger 't_npa' matches no function; did you mean t_nap" },
		{ "--span gc=a:b,a:c", "--span gc: there is no marker a:b" },
		{ "--sample -f t_npa", "did you mean t_nap" },
		{ "-x '*'", "-x excludes every function" },
		{ "-f _start", "no chosen function can be traced (_start: not entered by a call)" },
		{ "-o absent/out",
		  "cannot write absent/out: No such file or directory; create its directory" },
		{ "-o .", "cannot write .: Is a directory" },
		{ "--buffer 1M --max-memory 2M", "lower --buffer or raise --max-memory" },
	};
	struct process target = start_scenario("");

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		expect_refusal(1, text("$TRACER -p %d %s", target.pid, cases[i][0]), cases[i][1]);
}

Test(bad_input, files_that_are_not_what_they_should_be)
{
	run_ok("touch empty; echo text > words");
	expect_refusal(1, "$TRACER report", "cannot open tracer.trace");
	expect_refusal(1, "$TRACER report empty", "empty is empty");
	expect_refusal(1, "$TRACER dump words", "words is not a method trace");
	expect_refusal(1, "$TRACER report .", "name a trace, or a directory that");
	expect_refusal(1, "$TRACER list words", "words is not an ELF file");
	expect_refusal(1, "$TRACER report $DATA/format-1.trace > /dev/full",
		       "No space left on device");
}

/* In a pid namespace, where nothing else can be busier. The busy one is neither first nor last. */
Test(bad_input, without_a_target_a_terminal_gets_a_list_busiest_first)
{
	int terminal, device;

	cr_assert_eq(openpty(&terminal, &device, NULL, NULL, NULL), 0);
	run_ok("mkfifo deadlock forever; ln -s $PROGRAMS/slow .");

	struct process screen = start_reading(terminal, "exec cat");
	struct process tracer =
		start("unshare --pid --fork --kill-child --mount-proc sh -c 'for kind in deadlock "
		      "forever deadlock; do ./slow $kind >$kind & read ready <$kind; done; "
		      "exec $TRACER -f nap -d 10ms <%s 2>%s'",
		      ttyname(device), ttyname(device));

	await_output(&screen, "Trace which one (1-3");
	dprintf(terminal, "nonsense\n1\n");
	assert_number(finish(&tracer).status, 0);

	const char *first = strstr(read_file(screen.out_path), "\n  1 ");
	long pid = strtol(first + strlen("\n  1 "), NULL, 10);

	assert_contains(text("%.*s", (int)strcspn(first + 1, "\n"), first + 1), "slow forever");
	assert_number(number(report(), "pid"), pid);
}
