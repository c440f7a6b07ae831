/*
 * Runs tracer as a user would. Each test has an empty directory of its own. Commands go through
 * the shell, where $TRACER is the binary under test and $PROGRAMS holds the programs to trace.
 */
#pragma once

#include <criterion/criterion.h>
#include <jansson.h>
#include <signal.h>
#include <sys/types.h>

void harness_set_up(void);
void harness_tear_down(void);
#define E2E_SUITE(name)                                                                            \
	TestSuite(name, .init = harness_set_up, .fini = harness_tear_down, .timeout = 300)

/* All text that the harness returns lives until the end of the test. */
struct outcome {
	int status;
	const char *out, *err;
};

struct process {
	pid_t pid;
	int input;
	const char *out_path, *err_path;
};

#define PRINTF __attribute__((format(printf, 1, 2)))

const char *text(const char *format, ...) PRINTF;
const char *read_file(const char *path);

/* The command replaces the shell, so `pid` is its own. */
struct process start(const char *format, ...) PRINTF;
struct process start_reading(int input, const char *command);
void send_line(const struct process *process);
/* Waits until the process has printed this, on either stream. */
void await_output(const struct process *process, const char *wanted);
/* The same, but it is no failure if the process ends first. */
bool prints_before_ending(const struct process *process, const char *wanted);
/* Sends SIGSTOP, and waits until all its threads have stopped. */
void suspend(const struct process *process);
/* Closes its input and waits for it. */
struct outcome finish(struct process *process);
struct outcome stop(struct process *process, int signal);

struct outcome run(const char *format, ...) PRINTF;
/* The same, but the status must be 0. */
struct outcome run_ok(const char *format, ...) PRINTF;

/* Starts a scenario, which waits for a line on its input. */
struct process start_scenario(const char *arguments);
/* Starts tracer on the process, and waits until it is recording. */
struct process start_tracer(const struct process *target, const char *options);

/* Whether this kernel must have working uprobe_multi links, or else is found to have them. */
bool kernel_has_links(void);
/* Skips the test if it has none. */
void need_links(void);

#ifdef __aarch64__
#define IS_ARM64 true
#define LOADER "/lib/ld-linux-aarch64.so.1"
#define LIBC "/lib/aarch64-linux-gnu/libc.so.6"
#else
#define IS_ARM64 false
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#endif

/* Skips the test on a CPU where tracer uses none. */
void need_return_probes(void);

/* So that a second tracer does not see the first, as if that were in another container. */
void remove_control_socket(const struct process *target);

/*
 * The calls in tracer.trace on the threads with this name, as "main(parse() run(step()))". A call
 * that was unwound ends in "!", and one that is still open lacks its ")".
 */
const char *call_tree(const char *thread_name);
/* The same with what explains them: waits, marks, and sampled frames as "~name()". */
const char *whole_tree(const char *thread_name);
/* From the summary of tracer.trace. */
const char *summary_value(const char *key);
long long summary_number(const char *key);

/* Mounts a file system in the test's directory, where only the test and its commands see it. */
#define MOUNT_POINT "mounted"
void mount_privately(const char *type, const char *options);

/* From now on, the test and its commands have a network with nothing but loopback. */
void enter_private_network(void);

/* `tracer report --json` on tracer.trace. */
json_t *report(void);
long long number(const json_t *object, const char *key);
/* The entry with this name in one of the report's lists, or NULL. */
json_t *named(const json_t *list, const char *name);
const char *string(const json_t *object, const char *key);
json_t *totals_of(const json_t *report, const char *function, const char *kind);
/* Those that were measured. */
long long calls_of(const json_t *report, const char *function);
/* Waits until a recording that is written as it goes has put that many in tracer.trace. */
void await_calls(const char *function, long long least);
size_t count_text(const char *haystack, const char *needle);

#define assert_contains(haystack, needle)                                                          \
	do {                                                                                       \
		const char *all_ = (haystack), *part_ = (needle);                                  \
		cr_assert(strstr(all_, part_), "no '%s' in:\n%s", part_, all_);                    \
	} while (0)

#define assert_text(actual, expected)                                                              \
	do {                                                                                       \
		const char *actual_ = (actual), *expected_ = (expected);                           \
		cr_assert(strcmp(actual_, expected_) == 0, "wanted:\n%s\ngot:\n%.4000s",           \
			  expected_, actual_);                                                     \
	} while (0)

#define assert_number(actual, expected)                                                            \
	do {                                                                                       \
		long long actual_ = (actual), expected_ = (expected);                              \
		cr_assert_eq(actual_, expected_, "%s is %lld, not %lld", #actual, actual_,         \
			     expected_);                                                           \
	} while (0)

#define assert_between(actual, least, most)                                                        \
	do {                                                                                       \
		long long actual_ = (actual), least_ = (least), most_ = (most);                    \
		cr_assert(actual_ >= least_ && actual_ <= most_, "%s is %lld, not %lld to %lld",   \
			  #actual, actual_, least_, most_);                                        \
	} while (0)
