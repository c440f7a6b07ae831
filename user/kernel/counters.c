#include "kernel/counters.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vec.h"
#include <stdbool.h>

#define SEPARATORS ", \t\r\n"

static const struct counter_kind kinds[] = {
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
};

static int fail_unknown(const char *name, size_t length)
{
	char all[256], *end = all;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), kinds[i].name);
	return fail(EINVAL, "'%.*s' is not a counter; choose among %s", (int)length, name, all);
}

static bool is_named(const struct counter_kind *kind, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (kind->name[i] != (name[i] == '_' ? '-' : name[i] | 0x20))
			return false;
	return !kind->name[length];
}

static int add_counter(struct counter_list *list, const char *name, size_t length)
{
	const struct counter_kind *kind = kinds;

	while (!is_named(kind, name, length))
		if (++kind == kinds + ARRAY_SIZE(kinds))
			return fail_unknown(name, length);
	for (size_t i = 0; i < list->count; i++)
		if (list->kinds[i] == kind)
			return 0;
	if (list->count == MAX_COUNTERS)
		return fail(E2BIG, "that is over %d counters; choose fewer", MAX_COUNTERS);
	list->kinds[list->count++] = kind;
	return 0;
}

int counter_list_parse(const char *text, struct counter_list *list)
{
	text += strspn(text, SEPARATORS);
	do {
		size_t length = strcspn(text, SEPARATORS);

		TRY(add_counter(list, text, length));
		text += length + strspn(text + length, SEPARATORS);
	} while (*text);
	return 0;
}

void counter_list_format(const struct counter_list *list, const uint64_t *counts,
			 char text[COUNTS_TEXT_SIZE])
{
	*text = '\0';
	for (size_t i = 0; i < list->count; i++)
		text += sprintf(text, "%s%s=%" PRIu64, i ? " " : "", list->kinds[i]->name,
				counts[i]);
}

int counter_open(const struct counter_kind *kind, int cpu)
{
	/* Pinned, as one that shared the hardware would count only part of the time. */
	struct perf_event_attr attributes = {
		.type = kind->type, .size = sizeof(attributes), .config = kind->config, .pinned = 1
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int check_counter(const struct counter_kind *kind, int fd)
{
	uint64_t value;

	if (fd == -EACCES || fd == -EPERM)
		return fail(
			EPERM,
			"no permission to count %s; run tracer with sudo, or with CAP_SYS_ADMIN",
			kind->name);
	if (fd < 0)
		return fail(ENOTSUP,
			    "this machine has no %s counter, as is usual in a virtual one; leave "
			    "it out of --count",
			    kind->name);
	if (read(fd, &value, sizeof(value)) != sizeof(value))
		return fail(EBUSY,
			    "the CPU has no counter to spare for %s; choose fewer with --count",
			    kind->name);
	return 0;
}

int counter_list_check(const struct counter_list *list)
{
	int fds[MAX_COUNTERS], result = 0, cpu = sched_getcpu();
	size_t opened = 0;

	for (; result == 0 && opened < list->count; opened++) {
		fds[opened] = counter_open(list->kinds[opened], cpu);
		result = check_counter(list->kinds[opened], fds[opened]);
	}
	while (opened)
		cleanup_fd(&fds[--opened]);
	return result;
}
