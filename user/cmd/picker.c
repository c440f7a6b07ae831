#include "cmd/picker.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "process/process.h"

#define WATCH_TIME (250 * MILLISECOND)
#define MAX_SHOWN 20

struct candidate {
	struct process_stat stat;
	uint64_t recent_ticks;
};

struct candidates {
	VEC(struct candidate) list;
};

bool picker_has_terminal(void)
{
	return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

static int find_processes(struct candidates *candidates)
{
	AUTO_CLOSEDIR DIR *directory = opendir("/proc");

	if (!directory)
		return fail(errno, "cannot list processes: %s; mount /proc", strerror(errno));
	for (const struct dirent *entry; (entry = readdir(directory));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct candidate candidate = { 0 };

		if (pid > 0 && process_check(pid) == 0 &&
		    process_read_stat(pid, &candidate.stat) == 0)
			TRY(vec_push(&candidates->list, candidate));
	}
	return 0;
}

static int compare_cpu_use(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->recent_ticks, a->recent_ticks) ?: COMPARE(b->stat.cpu_ticks, a->stat.cpu_ticks) ?: COMPARE(b->stat.pid, a->stat.pid);
}

static void rank(struct candidates *candidates)
{
	clock_sleep(WATCH_TIME);
	vec_for_each(candidate, &candidates->list) {
		struct process_stat later;

		if (process_read_stat(candidate->stat.pid, &later) == 0 &&
		    later.cpu_ticks > candidate->stat.cpu_ticks)
			candidate->recent_ticks = later.cpu_ticks - candidate->stat.cpu_ticks;
	}
	vec_sort(&candidates->list, compare_cpu_use);
	candidates->list.count = MIN(candidates->list.count, MAX_SHOWN);
}

static void show(const struct candidates *candidates)
{
	double ticks_watched = (double)sysconf(_SC_CLK_TCK) * WATCH_TIME / SECOND;

	fprintf(stderr, "%3s %8s %5s  %s\n", "", "pid", "cpu", "command");
	for (size_t i = 0; i < candidates->list.count; i++) {
		const struct candidate *candidate = &candidates->list.items[i];
		char command[60];

		process_command_line(candidate->stat.pid, command, sizeof(command));
		fprintf(stderr, "%3zu %8d %4.0f%%  ", i + 1, candidate->stat.pid,
			100 * (double)candidate->recent_ticks / ticks_watched);
		text_print(stderr, *command ? command : candidate->stat.name);
		fputc('\n', stderr);
	}
}

/* A listed pid is taken too, when it cannot be a line's number. */
static int ask(const struct candidates *candidates, pid_t *pid)
{
	for (char answer[64], *end;;) {
		fprintf(stderr, "Trace which one (1-%zu, or q)? ", candidates->list.count);
		if (!fgets(answer, sizeof(answer), stdin) || answer[strspn(answer, " ")] == 'q')
			return fail(ECANCELED, "no process was chosen; name one with -p PID");

		long number = strtol(answer, &end, 10);

		if (number < 1 || number > INT32_MAX || end[strspn(end, " \t\r\n")])
			continue;
		*pid = (size_t)number <= candidates->list.count
			       ? candidates->list.items[number - 1].stat.pid
			       : (pid_t)number;
		vec_for_each(candidate, &candidates->list)
			if (candidate->stat.pid == *pid)
				return 0;
	}
}

int picker_choose(pid_t *pid)
{
	AUTO_VEC struct candidates candidates = { 0 };

	TRY(find_processes(&candidates));
	if (!candidates.list.count)
		return fail(ESRCH, "no other process is running here; launch one with -- COMMAND");
	rank(&candidates);
	show(&candidates);
	return ask(&candidates, pid);
}
