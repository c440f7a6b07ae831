#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/error.h"

struct procfs_path procfs_path(pid_t pid, const char *name)
{
	struct procfs_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

ssize_t procfs_read(const char *path, char *buffer, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);

	buffer[length < 0 ? 0 : length] = '\0';
	return length < 0 ? -errno : length;
}

int procfs_field(const char *path, const char *key, char *value, size_t size)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	value[0] = '\0';
	if (!file)
		return -errno;
	while (getline(&line, &capacity, file) > 0) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		const char *start = line + strlen(key);

		start += strspn(start, " \t");
		snprintf(value, size, "%.*s", (int)strcspn(start, "\n"), start);
		return 0;
	}
	return -ENODATA;
}

int procfs_number(const char *path, const char *key, int base, unsigned long long *number)
{
	char value[64];

	TRY(procfs_field(path, key, value, sizeof(value)));
	*number = strtoull(value, NULL, base);
	return 0;
}

/* A thread that has exited has no root, so the first that still has one is taken. */
int procfs_open_root(pid_t pid)
{
	AUTO_CLOSEDIR DIR *threads = opendir(PROC_PATH(pid, "task"));

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
		int root = thread > 0 ? open(PROC_PATH(thread, "root"), O_PATH | O_CLOEXEC) : -1;

		if (root >= 0)
			return root;
	}
	return -ENOENT;
}

int procfs_find_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root < 0)
		return root;

	int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return found < 0 ? -errno : found;
}

/* Opening a device can have effects, and opening a pipe can block. */
int procfs_open_if_regular(int found)
{
	struct stat status;
	char path[32];

	if (fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
		return -ENOEXEC;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", found);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int procfs_open_in_root(int root, const char *path)
{
	AUTO_CLOSE int found = procfs_find_in_root(root, path);

	return found < 0 ? found : procfs_open_if_regular(found);
}
