#include "session/output_guard.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "format/v2.h"
#include "process/process.h"

static bool is_at(pid_t pid, const char *path, const struct stat *file)
{
	char whole[PATH_MAX + 64];
	struct stat status;

	snprintf(whole, sizeof(whole), "%s/%s", PROC_PATH(pid, *path == '/' ? "root" : "cwd"),
		 path);
	return stat(whole, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool is_mapping_of(pid_t pid, char *line, const struct stat *file)
{
	char *at = line;

	line[strcspn(line, "\n")] = '\0';
	for (int field = 0; field < 3; field++)
		at += strcspn(at, " "), at += strspn(at, " ");

	unsigned major = (unsigned)strtoul(at, &at, 16);
	unsigned minor = (unsigned)strtoul(at + (*at == ':'), &at, 16);

	if (strtoull(at, &at, 10) != file->st_ino)
		return false;
	/* A stacked file system reports another device than the map does. */
	return makedev(major, minor) == file->st_dev || is_at(pid, at + strspn(at, " "), file);
}

/* Whether `test` holds for any item of a file in /proc. */
static bool any_item(pid_t pid, const char *name, int separator, const struct stat *file,
		     bool (*test)(pid_t pid, char *item, const struct stat *file))
{
	AUTO_FCLOSE FILE *list = fopen(PROC_PATH(pid, name), "re");
	AUTO_FREE char *item = NULL;
	size_t capacity = 0;

	while (list && getdelim(&item, &capacity, separator, list) > 0)
		if (test(pid, item, file))
			return true;
	return false;
}

/* An interpreter only reads its script, and a launched command has opened nothing yet. */
static bool is_argument_for(pid_t pid, char *argument, const struct stat *file)
{
	return is_at(pid, argument, file);
}

static int refuse(const char *path, const char *why, pid_t pid)
{
	return fail(ETXTBSY,
		    "will not replace %s, which process %d %s; choose another path with -o", path,
		    pid, why);
}

static int check_family(const char *path, const struct stat *file, pid_t target)
{
	struct pids follower = { 0 };
	int result = vec_push(&follower.list, target);

	for (size_t i = 0; result == 0 && i < follower.list.count; i++) {
		pid_t pid = follower.list.items[i], thread = process_live_thread(pid);

		/* A shell that is traced may have started us. */
		if (pid == getpid())
			continue;
		if (any_item(thread, "maps", '\n', file, is_mapping_of))
			result = refuse(path, "has mapped", pid);
		else if (any_item(thread, "cmdline", '\0', file, is_argument_for))
			result = refuse(path, "has on its command line", pid);
		else
			result = process_list_children(pid, &follower);
	}
	vec_free(&follower.list);
	return result;
}

int output_guard_check(const char *path, pid_t target)
{
	char start[SELFMAG + 1] = "";
	struct stat file;

	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return 0;
	procfs_read(path, start, sizeof(start));
	if (text_starts_with(start, V2_MAGIC))
		return 0;
	/* Whoever runs it: the target may come to it later, by an exec or a dlopen. */
	if (text_starts_with(start, ELFMAG) || text_starts_with(start, "#!"))
		return fail(ETXTBSY,
			    "will not replace %s, which is a program or a library; choose another "
			    "path with -o",
			    path);
	return target ? check_family(path, &file, target) : 0;
}
