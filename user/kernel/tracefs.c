/*
 * Removing an event that is open must never happen: when it has several probes, the kernel frees
 * them without checking. So an owner locks the byte of uprobe_events that its group is named after,
 * which works across pid and mount namespaces. A killed process's descriptors are released in order
 * of number, upwards or downwards, so it holds two locks, numbered below and above all its events.
 */
#include "kernel/tracefs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/log.h"
#include "base/procfs.h"
#include "base/text.h"
#include "tracefs_probe.h"

#define USUAL_MOUNT "/sys/kernel/tracing"
#define GROUP_PREFIX "tracer_"
#define OWNER_DIGITS 12
#define EVENT_FORMAT GROUP_PREFIX "%012" PRIx64 "/e%" PRIu32
#define HIGH_LOCK_FD 4000
#define LONGEST_LINE 128

struct tracefs {
	int root_fd;
	int low_fd, high_fd; /* both uprobe_events */
	uint64_t owner;
	uint32_t last_event;
};

struct event_name {
	uint64_t owner;
	uint32_t event;
};

static int fail_tracefs(int code, const char *step)
{
	if (code == EPERM || code == EACCES)
		return fail(EPERM,
			    "no permission to %s; run tracer with sudo, or with CAP_SYS_ADMIN and "
			    "CAP_DAC_OVERRIDE, outside kernel lockdown",
			    step);
	if (code == ENOENT || code == ENODEV)
		return fail(ENOTSUP,
			    "cannot %s; tracer needs a kernel built with CONFIG_UPROBE_EVENTS",
			    step);
	return fail(code, "cannot %s: %s; 'tracer doctor' checks the kernel", step, strerror(code));
}

static int open_root(void)
{
	AUTO_CLOSE int usual = open(USUAL_MOUNT, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (usual >= 0 && fstatfs(usual, &status) == 0 && status.f_type == TRACEFS_MAGIC &&
	    !(status.f_flags & MS_RDONLY))
		return take_fd(&usual);

	AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int root = context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0
			   ? -1
			   : fsmount(context, FSMOUNT_CLOEXEC, 0);

	return root < 0 ? fail_tracefs(errno, "mount tracefs") : root;
}

static struct flock lock_of(uint64_t owner, short type)
{
	return (struct flock){
		.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)owner, .l_len = 1
	};
}

static int move_fd(int *fd, int lowest)
{
	int moved = fcntl(*fd, F_DUPFD_CLOEXEC, lowest);

	if (moved < 0)
		return fail(errno, "out of file descriptors; raise the limit with 'ulimit -n'");
	cleanup_fd(fd);
	*fd = moved;
	return 0;
}

static int open_locked(const struct tracefs *tracefs, int *fd)
{
	struct flock lock = lock_of(tracefs->owner, F_RDLCK);

	/* Never O_TRUNC, which removes everyone's events. */
	*fd = openat(tracefs->root_fd, "uprobe_events", O_RDWR | O_APPEND | O_CLOEXEC);
	if (*fd < 0)
		return fail_tracefs(errno, "open uprobe_events in tracefs");
	return fcntl(*fd, F_OFD_SETLK, &lock) < 0 ? fail_tracefs(errno, "lock uprobe_events") : 0;
}

static int claim_group(struct tracefs *tracefs)
{
	struct rlimit limit = { 0 };

	if (getrandom(&tracefs->owner, OWNER_DIGITS / 2, 0) < 0 ||
	    getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return fail(errno, "cannot choose a name for our events: %s", strerror(errno));
	TRY(open_locked(tracefs, &tracefs->low_fd));
	TRY(open_locked(tracefs, &tracefs->high_fd));
	return move_fd(&tracefs->high_fd, (int)MIN(HIGH_LOCK_FD, limit.rlim_cur - 2));
}

static bool read_event_file(const struct tracefs *tracefs, struct event_name name, const char *file,
			    char *out, size_t size)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/events/" EVENT_FORMAT "/%s",
		 tracefs->root_fd, name.owner, name.event, file);
	return procfs_read(path, out, size) > 0;
}

static void remove_event(const struct tracefs *tracefs, struct event_name name)
{
	char enabled[8], command[64];
	int length =
		snprintf(command, sizeof(command), "-:" EVENT_FORMAT "\n", name.owner, name.event);

	if (!read_event_file(tracefs, name, "enable", enabled, sizeof(enabled)))
		return;
	/* Someone may have switched on every event there is. A later start will try again. */
	if (enabled[0] != '0' ||
	    (write(tracefs->low_fd, command, (size_t)length) < 0 && errno != ENOENT))
		log_info("leaving the tracefs event " EVENT_FORMAT
			 ", which something else is using",
			 name.owner, name.event);
}

/* Reads "p:GROUP/EVENT PATH:OFFSET", if it is exactly what a tracer would have written. */
static bool parse_definition(const char *line, struct event_name *name)
{
	char expected[96], *end;

	if (!*line || !text_starts_with(line + 1, ":" GROUP_PREFIX))
		return false;
	name->owner = strtoull(line + 2 + strlen(GROUP_PREFIX), &end, 16);
	name->event = text_starts_with(end, "/e") ? (uint32_t)strtoul(end + 2, NULL, 10) : 0;
	snprintf(expected, sizeof(expected), EVENT_FORMAT " " PROBED_PATH_PREFIX, name->owner,
		 name->event);
	return text_starts_with(line + 2, expected);
}

static bool owner_is_gone(const struct tracefs *tracefs, uint64_t owner)
{
	struct flock lock = lock_of(owner, F_WRLCK);

	return fcntl(tracefs->low_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

int tracefs_remove_orphans(const struct tracefs *tracefs)
{
	AUTO_VEC VEC(struct event_name) found = { 0 };
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/uprobe_events", tracefs->root_fd);

	AUTO_FCLOSE FILE *definitions = fopen(path, "re");

	for (struct event_name name; definitions && getline(&line, &capacity, definitions) > 0;)
		if (parse_definition(line, &name) &&
		    !(found.count && vec_last(&found)->owner == name.owner &&
		      vec_last(&found)->event == name.event))
			TRY(vec_push(&found, name));
	vec_for_each(name, &found)
		if (owner_is_gone(tracefs, name->owner))
			remove_event(tracefs, *name);
	return 0;
}

int tracefs_create(struct tracefs **out)
{
	AUTO(tracefs) tracefs = malloc(sizeof(*tracefs));

	if (!tracefs)
		return fail_memory();
	*tracefs = (struct tracefs){ .root_fd = open_root(), .low_fd = -1, .high_fd = -1 };
	TRY(tracefs->root_fd);
	TRY(claim_group(tracefs));

	*out = TAKE(tracefs);
	return 0;
}

void tracefs_destroy(struct tracefs *tracefs)
{
	if (!tracefs)
		return;
	cleanup_fd(&tracefs->high_fd);
	cleanup_fd(&tracefs->low_fd);
	cleanup_fd(&tracefs->root_fd);
	free(tracefs);
}

/* The kernel matches an offset for removal only in this form, with all 16 digits. */
static int write_probes(const struct tracefs *tracefs, char command, uint32_t event,
			const struct probe_point *points, size_t count)
{
	char lines[4000];
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		char semaphore[24] = "";

		if (points[i].semaphore_offset)
			snprintf(semaphore, sizeof(semaphore), "(0x%" PRIx64 ")",
				 points[i].semaphore_offset);
		used += (size_t)snprintf(lines + used, sizeof(lines) - used,
					 "%c:" EVENT_FORMAT " " PROBED_PATH_PREFIX
					 "%d:0x%016" PRIx64 "%s\n",
					 command, tracefs->owner, event, points[i].file_fd,
					 points[i].file_offset, semaphore);
		if (i + 1 < count && sizeof(lines) - used >= LONGEST_LINE)
			continue;
		if (write(tracefs->low_fd, lines, used) != (ssize_t)used)
			return fail_tracefs(errno, "change a uprobe event");
		used = 0;
	}
	return 0;
}

int tracefs_define(struct tracefs *tracefs, const struct probe_point *points, size_t count,
		   uint32_t *event)
{
	*event = ++tracefs->last_event;
	return write_probes(tracefs, points[0].is_return ? 'r' : 'p', *event, points, count);
}

int tracefs_perf_id(const struct tracefs *tracefs, uint32_t event, uint64_t *perf_id)
{
	char id[24];

	if (!read_event_file(tracefs, (struct event_name){ tracefs->owner, event }, "id", id,
			     sizeof(id)))
		return fail(EIO, "our uprobe event has gone from tracefs; stop whatever is "
				 "clearing uprobe_events");
	*perf_id = strtoull(id, NULL, 10);
	return 0;
}

int tracefs_undefine(const struct tracefs *tracefs, uint32_t event,
		     const struct probe_point *points, size_t count)
{
	char enabled[8];

	if (!read_event_file(tracefs, (struct event_name){ tracefs->owner, event }, "enable",
			     enabled, sizeof(enabled)) ||
	    enabled[0] != '0')
		return fail(EBUSY, "something else is using our tracefs events; switch off its "
				   "tracing of all events");
	return write_probes(tracefs, '-', event, points, count);
}

void tracefs_remove(struct tracefs *tracefs, uint32_t event)
{
	remove_event(tracefs, (struct event_name){ tracefs->owner, event });
}

int tracefs_guard_fd(const struct tracefs *tracefs, int *fd)
{
	if (*fd < tracefs->low_fd)
		TRY(move_fd(fd, tracefs->low_fd));
	return *fd < tracefs->high_fd
		       ? 0
		       : fail(EMFILE, "too many files are open; trace fewer with -m");
}
