#include "process/selectors.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define SHORTEST_CONTAINER_ID 4
/* A static pod's is a hash, with no dashes. */
#define SHORTEST_POD_UID 32
#define LONGEST_POD_UID 36

/* As /proc/PID/cgroup has it: from the root of its hierarchy. */
static const char *skip_cgroup_mount(const char *path)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	size_t longest = 0;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		size_t length = strlen(mount->mnt_dir);

		if (text_starts_with(mount->mnt_type, "cgroup") &&
		    text_starts_with(path, mount->mnt_dir) && strchr("/", path[length]))
			longest = MAX(longest, length);
	}
	if (mounts)
		endmntent(mounts);
	return path + longest;
}

static void spell_cgroup(const char *value, char out[PATH_MAX])
{
	AUTO_FREE char *real = *value == '/' ? realpath(value, NULL) : NULL;
	const char *path = skip_cgroup_mount(real ?: value);

	snprintf(out, PATH_MAX, "/%s", path + strspn(path, "/"));
	for (size_t length = strlen(out); length > 1 && out[length - 1] == '/';)
		out[--length] = '\0';
}

/* Kubernetes writes "containerd://ID", and systemd a pod's dashes as underscores. */
static void spell_id(const char *value, char out[PATH_MAX])
{
	const char *scheme = strstr(value, "://");

	snprintf(out, PATH_MAX, "%s", scheme ? scheme + strlen("://") : value);
	for (char *at = out; *at; at++)
		*at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
}

static int spell(enum selector_kind kind, const char *value, char out[PATH_MAX])
{
	if (!*value)
		return fail(EINVAL, "the value is empty; name a target");
	if (kind == SELECT_CGROUP)
		spell_cgroup(value, out);
	else if (kind == SELECT_CONTAINER || kind == SELECT_POD)
		spell_id(value, out);
	else
		snprintf(out, PATH_MAX, "%s", value);

	size_t length = strlen(out);

	if (kind == SELECT_CONTAINER &&
	    (strspn(out, HEX) != length || length < SHORTEST_CONTAINER_ID ||
	     length > CONTAINER_ID_LENGTH))
		return fail(EINVAL,
			    "'%s' is not a container's id; give its first %d or more hex digits, "
			    "as 'docker ps' shows them",
			    value, SHORTEST_CONTAINER_ID);
	if (kind == SELECT_POD && (strspn(out, HEX "-") != length || length < SHORTEST_POD_UID ||
				   length > LONGEST_POD_UID))
		return fail(EINVAL,
			    "'%s' is not a pod's UID; 'kubectl get pod NAME -o "
			    "jsonpath={.metadata.uid}' prints that",
			    value);
	return 0;
}

int selectors_add(struct selectors *selectors, enum selector_kind kind, const char *value)
{
	char spelled[PATH_MAX];

	TRY(spell(kind, value, spelled));
	TRY(vec_push(&selectors->list, (struct selector){ kind, NULL }));
	vec_last(&selectors->list)->value = strdup(spelled);
	return vec_last(&selectors->list)->value ? 0 : fail_memory();
}

void selectors_deinit(struct selectors *selectors)
{
	vec_for_each(selector, &selectors->list)
		free(selector->value);
	vec_free(&selectors->list);
}

/* As in "docker-ID.scope" or "/docker/ID". A monitor's scope has the id too. */
static const char *find_container(const char *path)
{
	const char *last = NULL;

	for (const char *at = path; *at; at += MAX(strspn(at, HEX), 1))
		if (strspn(at, HEX) == CONTAINER_ID_LENGTH)
			last = at;
	return strstr(path, "conmon-") ? NULL : last;
}

/* As in "kubepods-burstable-podUID.slice" or "/kubepods/podUID". */
static bool find_pod(const char *path, char uid[LONGEST_POD_UID + 1])
{
	char spelled[PATH_MAX];

	spell_id(path, spelled);
	for (const char *at = spelled; (at = strstr(at, "pod"));) {
		size_t length = strspn(at += strlen("pod"), HEX "-");

		if (length >= SHORTEST_POD_UID && length <= LONGEST_POD_UID)
			return snprintf(uid, LONGEST_POD_UID + 1, "%.*s", (int)length, at);
	}
	return false;
}

static bool is_in_unit(const char *unit, const char *path)
{
	char parts[PATH_MAX], service[PATH_MAX];

	snprintf(parts, sizeof(parts), "%s", path);
	snprintf(service, sizeof(service), "%s.service", unit);
	for (char *rest = parts, *part; (part = strsep(&rest, "/"));)
		if (*part && (fnmatch(unit, part, FNM_NOESCAPE) == 0 ||
			      fnmatch(service, part, FNM_NOESCAPE) == 0))
			return true;
	return false;
}

bool selector_matches_cgroup(const struct selector *selector, const char *path)
{
	const char *value = selector->value;
	char uid[LONGEST_POD_UID + 1];

	switch (selector->kind) {
	case SELECT_CGROUP:
		return text_starts_with(path, value) &&
		       (!value[1] || strchr("/", path[strlen(value)]));
	case SELECT_UNIT:
		return is_in_unit(value, path);
	case SELECT_CONTAINER:
		return text_starts_with(find_container(path) ?: "", value);
	case SELECT_POD:
		return find_pod(path, uid) && strcmp(uid, value) == 0;
	default:
		return false;
	}
}

/* One for each hierarchy. */
struct cgroup_paths {
	char text[8192];
	const char *items[32];
	size_t count;
};

static void read_cgroups(pid_t pid, struct cgroup_paths *paths)
{
	paths->count = 0;
	if (procfs_read(PROC_PATH(pid, "cgroup"), paths->text, sizeof(paths->text)) < 0)
		return;
	for (char *rest = paths->text, *line;
	     paths->count < ARRAY_SIZE(paths->items) && (line = strsep(&rest, "\n"));)
		if (strchr(line, '/'))
			paths->items[paths->count++] = strchr(line, '/');
}

/* The kernel cuts a name at 15 bytes, and some runtimes rename their main thread. */
static bool has_name(const char *glob, const struct process_stat *stat, char name[TARGET_NAME_SIZE])
{
	char command[PATH_MAX] = "";

	snprintf(name, TARGET_NAME_SIZE, "%s", stat->name);
	if (fnmatch(glob, name, 0) == 0)
		return true;
	procfs_read(PROC_PATH(stat->pid, "cmdline"), command, sizeof(command));
	command[strcspn(command, " ")] = '\0';
	snprintf(name, TARGET_NAME_SIZE, "%s", basename(command));
	return *name && fnmatch(glob, name, 0) == 0;
}

static bool takes_in(const struct selector *selector, const struct process_stat *stat,
		     struct cgroup_paths *paths, char name[TARGET_NAME_SIZE])
{
	if (selector->kind == SELECT_NAME)
		return has_name(selector->value, stat, name);
	if (!paths->count)
		read_cgroups(stat->pid, paths);
	snprintf(name, TARGET_NAME_SIZE, "%s", selector->value);
	for (size_t i = 0; i < paths->count; i++)
		if (selector_matches_cgroup(selector, paths->items[i]))
			return true;
	return false;
}

static bool is_our_own(pid_t pid)
{
	unsigned long long parent = 0;

	procfs_number(PROC_PATH(pid, "status"), "PPid:", 10, &parent);
	return pid == getpid() || (pid_t)parent == getpid();
}

bool selectors_match(const struct selectors *selectors, pid_t pid, char target[TARGET_NAME_SIZE])
{
	struct process_stat stat;
	struct cgroup_paths paths;
	char name[TARGET_NAME_SIZE];

	paths.count = 0;
	if (!selectors->list.count || process_read_stat(pid, &stat) < 0 || stat.is_kernel_thread ||
	    (stat.state == 'Z' && stat.threads <= 1))
		return false;
	vec_for_each(selector, &selectors->list) {
		if (takes_in(selector, &stat, &paths, name)) {
			text_escape(name, target, TARGET_NAME_SIZE);
			return !is_our_own(pid);
		}
	}
	return false;
}

static int compare_ages(const void *left, const void *right)
{
	const struct process_stat *a = left, *b = right;

	return COMPARE(a->start_ticks, b->start_ticks) ?: COMPARE(a->pid, b->pid);
}

int selectors_find(const struct selectors *selectors, struct pids *found)
{
	AUTO_CLOSEDIR DIR *all = selectors->list.count ? opendir("/proc") : NULL;
	AUTO_VEC VEC(struct process_stat) matches = { 0 };
	char target[TARGET_NAME_SIZE];
	struct process_stat stat;

	for (const struct dirent *entry; all && (entry = readdir(all));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && selectors_match(selectors, pid, target) &&
		    process_read_stat(pid, &stat) == 0)
			TRY(vec_push(&matches, stat));
	}
	vec_sort(&matches, compare_ages);
	vec_for_each(match, &matches)
		TRY(vec_push(&found->list, match->pid));
	return 0;
}

struct placement placement_of(pid_t pid)
{
	struct placement found = { "", "" };
	struct cgroup_paths paths;

	read_cgroups(pid, &paths);
	for (size_t i = 0; i < paths.count; i++) {
		const char *container = find_container(paths.items[i]);

		if (container)
			snprintf(found.container, sizeof(found.container), "%s", container);
		find_pod(paths.items[i], found.pod);
	}
	return found;
}
