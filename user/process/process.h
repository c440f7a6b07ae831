/* What /proc says about a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

struct process_stat {
	pid_t pid;
	char name[64];
	char state;
	bool is_kernel_thread, is_exiting;
	unsigned threads;
	uint64_t cpu_ticks, page_faults;
	uint64_t code_end, stack_start;
	uint64_t start_ticks; /* since boot */
};

/* A stretch of executable memory that comes from a file. */
struct code_mapping {
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	bool is_writable, is_shared;
	char *path;
	/* An image fills in one of these. */
	struct module *module;
	char *problem;
	bool is_read_by_program; /* as it starts, so that breakpoints would be copied or hashed */
};

struct code_mappings {
	VEC(struct code_mapping) list;
	bool has_anonymous_code;
};

struct pids {
	VEC(pid_t) list;
};

/* Refuses, with the reason, an id that is not a live user process. */
int process_check(pid_t pid);
int process_read_stat(pid_t pid, struct process_stat *stat);
/* As program_identity() gives it, or 0 if the process has ended. */
uint64_t process_program(pid_t pid);
/* As a sample has it. */
uint32_t process_code_pages(pid_t pid);
/* Whether it has a capability without which it could not be recording. */
bool process_may_trace(pid_t pid);
bool process_thread_is_live(pid_t pid, pid_t thread);
/* The oldest thread that has not exited, else `pid`. /proc shows memory and files only under such.
 */
pid_t process_live_thread(pid_t pid);
/* The arguments, joined by spaces and cut to fit. */
void process_command_line(pid_t pid, char *out, size_t size);
/* Returns how many bytes from `address` on could be read. */
size_t process_read_memory(pid_t thread, uint64_t address, void *bytes, size_t size);
int process_list_children(pid_t pid, struct pids *children);
/* The descriptor is readable once the process has ended. */
int process_open_pidfd(pid_t pid);
bool process_has_ended(int pidfd);
/* The process that has it under ptrace, or 0. */
pid_t process_debugger(pid_t pid);
bool process_runs_same_program(pid_t pid, pid_t other);
/* How many on this machine do, itself included. */
size_t process_count_same_program(pid_t pid);
int process_fail_access(pid_t pid, int code);

int code_mappings_init(struct code_mappings *mappings, pid_t pid);
void code_mappings_deinit(struct code_mappings *mappings);
/* Differs, but for chance, if any of them does. */
uint64_t code_mappings_digest(const struct code_mappings *mappings);
/* Opens the very file that is mapped, also if it was deleted or is in another mount namespace. */
int code_mapping_open(const struct code_mapping *mapping, pid_t pid);
