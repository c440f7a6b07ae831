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

/* An O_PATH descriptor of the process's root directory, also if its main thread has exited. */
int procfs_open_root(pid_t pid);
/* An O_PATH descriptor of `path`, which cannot lead out of `root`. Passes on a negative `root`. */
int procfs_find_in_root(int root, const char *path);
/* Opens what an O_PATH descriptor names for reading, if that is a regular file. */
int procfs_open_if_regular(int found);
/* Both of those: opens a regular file as a process with this root would see it. */
int procfs_open_in_root(int root, const char *path);
