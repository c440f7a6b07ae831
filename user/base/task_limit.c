#include "base/task_limit.h"

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/procfs.h"

static unsigned long long spare = UINT_MAX;

/* False for "max", too. */
static bool read_count(const char *group, const char *name, unsigned long long *count)
{
	char path[PATH_MAX], text[32], *end;

	snprintf(path, sizeof(path), "%s/%s", group, name);
	procfs_read(path, text, sizeof(text));
	*count = strtoull(text, &end, 10);
	return end != text;
}

/* Each ancestor has its own limit. A container may have its own group mounted as the root. */
static void apply_cgroup_limits(const char *mount, const char *own_group)
{
	char group[PATH_MAX];

	snprintf(group, sizeof(group), "%s%s/", mount, own_group);
	for (char *slash; (slash = strrchr(group + strlen(mount), '/'));) {
		unsigned long long most, current;

		*slash = '\0';
		if (read_count(group, "pids.max", &most) &&
		    read_count(group, "pids.current", &current))
			spare = MIN(spare, most - MIN(most, current));
	}
}

static void find_spare(void)
{
	AUTO_FCLOSE FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];
	struct rlimit limit;

	/* How much of this one the user's other processes have taken is not known. */
	if (getrlimit(RLIMIT_NPROC, &limit) == 0)
		spare = MIN(spare, limit.rlim_cur / 2);
	while (groups && fgets(line, sizeof(line), groups)) {
		const char *version_1 = strstr(line, ":pids:");

		line[strcspn(line, "\n")] = '\0';
		if (strncmp(line, "0::", 3) == 0)
			apply_cgroup_limits("/sys/fs/cgroup", line + 3);
		else if (version_1)
			apply_cgroup_limits("/sys/fs/cgroup/pids", version_1 + strlen(":pids:"));
	}
}

unsigned spare_tasks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_spare);
	return (unsigned)spare;
}
