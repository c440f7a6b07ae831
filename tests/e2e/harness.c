#include "harness.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/kill_safe.h"
#include "base/text.h"
#include "base/vec.h"
#include "kernel/attach.h"
#include "process/launch.h"

/* Long enough for an emulated machine. */
#define PATIENCE (60 * SECOND)

static char directory[] = "/tmp/tracer-test-XXXXXX";
static VEC(char *) texts;
static VEC(json_t *) reports;
static VEC(pid_t) running;

/*
 * Each test is a session, and Linux shares the CPUs equally between sessions whatever their
 * processes' priorities. So anything beside it would take half, and become the cause of its slow
 * work.
 */
static void raise_session_priority(void)
{
	FILE *group = getsid(0) == getpid() ? fopen("/proc/self/autogroup", "we") : NULL;

	if (!group)
		return;
	fputs("-10", group);
	fclose(group);
}

void harness_set_up(void)
{
	raise_session_priority();
	cr_assert(getenv("TRACER") && getenv("PROGRAMS"), "run these with 'make test'");
	cr_assert(mkdtemp(directory) && chmod(directory, 0777) == 0 && chdir(directory) == 0);
	unsetenv("DEBUGINFOD_URLS");
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	(void)status, (void)kind, (void)where;
	return remove(path);
}

void harness_tear_down(void)
{
	vec_for_each(pid, &running)
		if (*pid)
			launch_abandon(*pid);
	vec_for_each(each, &texts)
		free(*each);
	vec_for_each(each, &reports)
		json_decref(*each);
	vec_free(&running);
	vec_free(&texts);
	vec_free(&reports);
	umount2(MOUNT_POINT, MNT_DETACH);
	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static const char *keep(char *allocated)
{
	cr_assert(allocated && vec_push(&texts, allocated) == 0);
	return allocated;
}

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		char *formatted_ = NULL;                                                           \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		cr_assert_geq(vasprintf(&formatted_, format, arguments_), 0);                      \
		va_end(arguments_);                                                                \
		keep(formatted_);                                                                  \
	})

const char *text(const char *format, ...)
{
	return FORMATTED(format);
}

const char *read_file(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char *contents = NULL;
	size_t size = 0;

	if (file && getdelim(&contents, &size, '\0', file) > 0)
		return keep(contents);
	free(contents);
	return "";
}

static void become_shell(const char *command, int input, const struct process *process)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* As a shell's job. In the test's own, orphaned, group the kernel would ignore Ctrl-Z. */
	setpgid(0, 0);
	if (dup2(input, STDIN_FILENO) >= 0 && freopen(process->out_path, "w", stdout) &&
	    freopen(process->err_path, "w", stderr))
		execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(STATUS_CANNOT_RUN);
}

struct process start_reading(int input, const char *command)
{
	struct process process = { .input = -1,
				   .out_path = text(".out%zu", running.count),
				   .err_path = text(".err%zu", running.count) };

	process.pid = fork();
	if (process.pid == 0)
		become_shell(command, input, &process);
	cr_assert(process.pid > 0 && vec_push(&running, process.pid) == 0);
	return process;
}

static struct process start_shell(const char *command)
{
	int ends[2];

	cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);

	struct process process = start_reading(ends[0], command);

	close(ends[0]);
	process.input = ends[1];
	return process;
}

struct process start(const char *format, ...)
{
	return start_shell(text("exec %s", FORMATTED(format)));
}

void send_line(const struct process *process)
{
	cr_assert_eq(write(process->input, "\n", 1), 1);
}

bool prints_before_ending(const struct process *process, const char *wanted)
{
	for (uint64_t began = clock_now();; clock_sleep(10 * MILLISECOND)) {
		siginfo_t ended = { 0 };

		waitid(P_PID, (id_t)process->pid, &ended, WEXITED | WNOHANG | WNOWAIT);

		const char *out = read_file(process->out_path), *err = read_file(process->err_path);

		if (strstr(out, wanted) || strstr(err, wanted))
			return true;
		if (ended.si_pid)
			return false;
		if (clock_now() - began > PATIENCE)
			cr_assert_fail("'%s' never came:\n%s%s", wanted, out, err);
	}
}

void await_output(const struct process *process, const char *wanted)
{
	if (!prints_before_ending(process, wanted))
		cr_assert_fail("'%s' never came:\n%s%s", wanted, read_file(process->out_path),
			       read_file(process->err_path));
}

void suspend(const struct process *process)
{
	kill(process->pid, SIGSTOP);
	cr_assert_eq(waitid(P_PID, (id_t)process->pid, &(siginfo_t){ 0 }, WSTOPPED), 0);
}

static int open_if_helper(pid_t pid)
{
	bool is_helper = strcmp(read_file(text("/proc/%d/comm", pid)), HELPER_NAME "\n") == 0;

	return is_helper ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

/* A killed tracer's descriptors stay open until its helpers have ended too. */
static void kill_and_await_helpers(pid_t pid)
{
	AUTO_VEC VEC(int) helpers = { 0 };
	glob_t lists = { 0 };

	glob(text("/proc/%d/task/*/children", pid), 0, NULL, &lists);
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		char *rest = (char *)read_file(lists.gl_pathv[i]);

		for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10));)
			cr_assert_eq(vec_push(&helpers, open_if_helper(child)), 0);
	}
	globfree(&lists);
	kill(pid, SIGKILL);
	vec_for_each(helper, &helpers) {
		if (*helper >= 0)
			poll(&(struct pollfd){ .fd = *helper, .events = POLLIN }, 1, -1);
		cleanup_fd(helper);
	}
}

struct outcome stop(struct process *process, int signal)
{
	int status;

	if (signal == SIGKILL)
		kill_and_await_helpers(process->pid);
	else if (signal)
		kill(process->pid, signal);
	else
		cleanup_fd(&process->input);
	cr_assert_eq(waitpid(process->pid, &status, 0), process->pid);
	cleanup_fd(&process->input);
	vec_for_each(pid, &running)
		*pid = *pid == process->pid ? 0 : *pid;

	struct outcome outcome = { shell_status(status), read_file(process->out_path),
				   read_file(process->err_path) };

	cr_assert(!strstr(outcome.err, "Sanitizer") && !strstr(outcome.err, "runtime error"), "%s",
		  outcome.err);
	return outcome;
}

struct outcome finish(struct process *process)
{
	return stop(process, 0);
}

struct outcome run(const char *format, ...)
{
	struct process process = start_shell(FORMATTED(format));

	return finish(&process);
}

struct outcome run_ok(const char *format, ...)
{
	const char *command = FORMATTED(format);
	struct outcome outcome = run("%s", command);

	cr_assert_eq(outcome.status, 0, "%s gave %d:\n%s", command, outcome.status, outcome.err);
	return outcome;
}

struct process start_scenario(const char *arguments)
{
	struct process process = start("$PROGRAMS/scenarios --wait %s", arguments);

	await_output(&process, "ready");
	return process;
}

struct process start_tracer(const struct process *target, const char *options)
{
	struct process tracer = start("$TRACER -p %d %s", target->pid, options);

	await_output(&tracer, "tracer: recording");
	return tracer;
}

/* The release is asked first, so that a fault in tracer's own check cannot turn into a skip. */
bool kernel_has_links(void)
{
	struct utsname system;

	cr_assert_eq(uname(&system), 0);
	return strverscmp(system.release, "6.10") >= 0 || link_backend.check() == 0;
}

void need_links(void)
{
	if (!kernel_has_links())
		cr_skip_test("this kernel has no uprobe_multi links");
}

void need_return_probes(void)
{
	if (IS_ARM64)
		cr_skip_test("tracer uses no return probes on arm64");
}

void remove_control_socket(const struct process *target)
{
	run_ok("rm /run/tracer/0/%d-*.socket", target->pid);
}

static bool is_explanation(const char *line)
{
	static const char *const frames[] = { "blocked ", "runnable ", "time-split ", "probe-cost ",
					      "unknown-callers " };

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		if (text_starts_with(line, "[tracer] ") &&
		    text_starts_with(line + strlen("[tracer] "), frames[i]))
			return true;
	return strstr(line, " (sampled) ");
}

static const char *tree_of(const char *thread_name, bool is_whole)
{
	AUTO_FREE char *lines = strdup(run_ok("$TRACER dump").out);
	char *tree = NULL, *rest;
	size_t size;
	FILE *out = open_memstream(&tree, &size);
	bool after_exit = false, after_explanation = false;

	for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *arrow = strsep(&line, " "), *thread = strsep(&line, " ");

		if (strcmp(thread, thread_name) != 0)
			continue;
		/* Such a mark is about the frame just before it. */
		after_explanation =
			strstr(line, "] began-earlier ") ? after_explanation : is_explanation(line);
		if (after_explanation && !is_whole)
			continue;
		strsep(&line, " ");

		bool is_sampled = text_starts_with(line, "(sampled) ");

		line += is_sampled ? strlen("(sampled) ") : 0;
		if (strchr(arrow, '>'))
			fprintf(out, "%s%s%s(", after_exit ? " " : "", is_sampled ? "~" : "",
				strsep(&line, " "));
		else
			fputs(strchr(arrow, 'E') ? ")!" : ")", out);
		after_exit = !strchr(arrow, '>');
	}
	fclose(out);
	return keep(tree);
}

const char *call_tree(const char *thread_name)
{
	return tree_of(thread_name, false);
}

const char *whole_tree(const char *thread_name)
{
	return tree_of(thread_name, true);
}

const char *summary_value(const char *key)
{
	return run_ok("grep -a '^%s=' tracer.trace | { IFS== read -r key value; printf %%s "
		      "\"$value\"; }",
		      key)
		.out;
}

long long summary_number(const char *key)
{
	const char *value = summary_value(key);

	cr_assert(*value, "the summary has no %s", key);
	return strtoll(value, NULL, 10);
}

json_t *report(void)
{
	json_error_t error;
	json_t *parsed =
		json_loads(run_ok("$TRACER report --json").out, JSON_REJECT_DUPLICATES, &error);

	cr_assert(parsed, "line %d: %s", error.line, error.text);
	cr_assert_eq(vec_push(&reports, parsed), 0);
	return parsed;
}

long long number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	cr_assert(json_is_number(value), "no number '%s'", key);
	return json_is_integer(value) ? json_integer_value(value)
				      : (long long)json_real_value(value);
}

json_t *named(const json_t *list, const char *name)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *item = json_array_get(list, i);

		if (strcmp(json_string_value(json_is_string(item) ? item
								  : json_object_get(item, "name")),
			   name) == 0)
			return item;
	}
	return NULL;
}

long long calls_of(const json_t *report, const char *function)
{
	const json_t *totals = totals_of(report, function, "measured");

	return totals ? number(totals, "calls") : 0;
}

void await_calls(const char *function, long long least)
{
	for (uint64_t began = clock_now(); calls_of(report(), function) < least;
	     clock_sleep(50 * MILLISECOND))
		cr_assert_lt(clock_now() - began, PATIENCE,
			     "%lld calls of %s never reached the file", least, function);
}

const char *string(const json_t *object, const char *key)
{
	cr_assert(json_is_string(json_object_get(object, key)), "no string '%s'", key);
	return json_string_value(json_object_get(object, key));
}

json_t *totals_of(const json_t *report, const char *function, const char *kind)
{
	const json_t *functions = json_object_get(report, "functions");

	for (size_t i = 0; i < json_array_size(functions); i++) {
		json_t *totals = json_array_get(functions, i);

		if (strcmp(string(totals, "name"), function) == 0 &&
		    strcmp(string(totals, "kind"), kind) == 0)
			return totals;
	}
	return NULL;
}

size_t count_text(const char *haystack, const char *needle)
{
	size_t count = 0;

	for (const char *at = haystack; (at = strstr(at, needle)); at++)
		count++;
	return count;
}

void mount_privately(const char *type, const char *options)
{
	cr_assert(mkdir(MOUNT_POINT, 0755) == 0 && unshare(CLONE_NEWNS) == 0);
	/* This fails in an initial RAM disk, where no mount is shared to begin with. */
	mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
	cr_assert_eq(mount(type, MOUNT_POINT, type, 0, options), 0);
}

void enter_private_network(void)
{
	cr_assert_eq(unshare(CLONE_NEWNET), 0);

	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	cr_assert_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
}
