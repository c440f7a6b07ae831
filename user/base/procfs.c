#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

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
