/* Small reads of /proc and /sys. They return a negative errno and set no message. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct procfs_path {
	char text[96];
};

/* "/proc/PID/NAME", valid until the end of the calling statement. */
#define PROC_PATH(pid, name) (procfs_path(pid, name).text)
struct procfs_path procfs_path(pid_t pid, const char *name);

/* The start of a file, terminated. Returns its length. */
ssize_t procfs_read(const char *path, char *buffer, size_t size);

/* What follows `key` and any blanks on the first line that starts with `key`. */
int procfs_field(const char *path, const char *key, char *value, size_t size);
int procfs_number(const char *path, const char *key, int base, unsigned long long *number);
