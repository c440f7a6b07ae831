/*
 * Where the trace goes. A file is written under another name and moved into place when it is
 * complete, so a run that fails leaves an existing trace as it was.
 */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "process/invoker.h"

struct output_file {
	FILE *stream;
	const char *name;			    /* for messages */
	char *final_path, *partial_path, *old_path; /* NULL for a pipe or a device */
	pid_t target;				    /* whose files it must not replace, or 0 */
	bool is_standard_output;
};

/* "-" is standard output. */
int output_file_init(struct output_file *file, const char *path, const struct invoker *invoker);
/* Fails, now or when it is moved into place, if it would replace a file that `target` uses. */
int output_file_protect_target(struct output_file *file, pid_t target);
/* Lets only its owner read it. Call it before anything is written. */
int output_file_make_private(struct output_file *file);
/* Does that if `fd` is private. */
int output_file_follow_mode(struct output_file *file, int fd);
/* Moves it into place now, for others to read as it grows. Keeps the file that was there as
 * NAME.old. */
int output_file_publish(struct output_file *file);
/* Closes it, and then does the same unless that has been done. */
int output_file_commit(struct output_file *file);
/* Copies all of `fd` to it, and commits it. It is made private if `fd` is. */
int output_file_copy(struct output_file *file, int fd);
int output_file_fail(const struct output_file *file, int code);
/* Removes the partial file if nothing was written to it, and otherwise says where it is. */
void output_file_deinit(struct output_file *file);
