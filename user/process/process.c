#include "process/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "stack_sample.h"

#define EXITING_FLAG 0x4
#define KERNEL_THREAD_FLAG 0x00200000

/* Field numbers of proc(5). */
enum {
	STAT_STATE = 3,
	STAT_FLAGS = 9,
	STAT_MINOR_FAULTS = 10,
	STAT_MAJOR_FAULTS = 12,
	STAT_USER_TIME = 14,
	STAT_SYSTEM_TIME,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
	STAT_CODE_END = 27,
	STAT_STACK_START
};

int process_fail_access(pid_t pid, int code)
{
	if (code == ENOENT || code == ESRCH)
		return fail(ESRCH, "there is no process %d; find the pid with 'pgrep -a NAME'",
			    pid);
	if (code == EACCES || code == EPERM)
		return fail(EPERM,
			    "no permission to inspect process %d; run tracer with sudo, or with "
			    "CAP_SYS_PTRACE",
			    pid);
	return fail(code, "cannot inspect process %d: %s", pid, strerror(code));
}

int process_read_stat(pid_t pid, struct process_stat *stat)
{
	char line[1024], *rest;
	ssize_t length = procfs_read(PROC_PATH(pid, "stat"), line, sizeof(line));
	char *opening = strchr(line, '('), *closing = strrchr(line, ')');

	if (length <= 0 || !opening || !closing)
		return process_fail_access(pid, length < 0 ? (int)-length : ESRCH);
	*stat = (struct process_stat){ .pid = pid };
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(closing - opening - 1), opening + 1);

	int number = STAT_STATE;
	uint64_t flags = 0;

	for (char *field = strtok_r(closing + 1, " ", &rest); field;
	     field = strtok_r(NULL, " ", &rest), number++) {
		uint64_t value = strtoull(field, NULL, 10);

		if (number == STAT_STATE)
			stat->state = field[0];
		else if (number == STAT_FLAGS)
			flags = value;
		else if (number == STAT_USER_TIME || number == STAT_SYSTEM_TIME)
			stat->cpu_ticks += value;
		else if (number == STAT_MINOR_FAULTS || number == STAT_MAJOR_FAULTS)
			stat->page_faults += value;
		else if (number == STAT_THREADS)
			stat->threads = (unsigned)value;
		else if (number == STAT_START_TIME)
			stat->start_ticks = value;
		else if (number == STAT_CODE_END)
			stat->code_end = value;
		else if (number == STAT_STACK_START)
			stat->stack_start = value;
	}
	stat->is_kernel_thread = flags & KERNEL_THREAD_FLAG;
	stat->is_exiting = flags & EXITING_FLAG;
	return 0;
}

bool process_may_trace(pid_t pid)
{
	unsigned long long held;

	return procfs_number(PROC_PATH(pid, "status"), "CapEff:", 16, &held) == 0 &&
	       held & (1ULL << CAP_BPF | 1ULL << CAP_SYS_ADMIN);
}

bool process_thread_is_live(pid_t pid, pid_t thread)
{
	struct process_stat stat;
	char entry[32];

	snprintf(entry, sizeof(entry), "task/%d", thread);
	return access(PROC_PATH(pid, entry), F_OK) == 0 && process_read_stat(thread, &stat) == 0 &&
	       !stat.is_exiting;
}

pid_t process_live_thread(pid_t pid)
{
	AUTO_CLOSEDIR DIR *threads = opendir(PROC_PATH(pid, "task"));

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread > 0 && process_thread_is_live(pid, thread))
			return thread;
	}
	return pid;
}

int process_check(pid_t pid)
{
	struct process_stat stat;
	unsigned long long group = (unsigned long long)pid;

	TRY(process_read_stat(pid, &stat));
	procfs_number(PROC_PATH(pid, "status"), "Tgid:", 10, &group);
	if (group != (unsigned long long)pid)
		return fail(
			EINVAL,
			"%d is a thread of process %llu; use -p %llu, which traces all its threads",
			pid, group, group);
	if (stat.is_kernel_thread)
		return fail(
			EINVAL,
			"%d (%s) is a kernel thread, which runs no user code; name a user process",
			pid, stat.name);
	if ((stat.state == 'Z' || stat.state == 'X') && stat.threads <= 1)
		return fail(ESRCH, "process %d (%s) has already exited; name a running one", pid,
			    stat.name);
	if (pid == getpid())
		return fail(EINVAL, "%d is tracer itself; name another process", pid);
	return 0;
}

void process_command_line(pid_t pid, char *out, size_t size)
{
	ssize_t length = procfs_read(PROC_PATH(process_live_thread(pid), "cmdline"), out, size);

	while (length > 0 && (out[length - 1] == '\0' || out[length - 1] == ' '))
		out[--length] = '\0';
	for (ssize_t i = 0; i < length; i++)
		if (out[i] == '\0')
			out[i] = ' ';
}

size_t process_read_memory(pid_t thread, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size }, remote = { .iov_len = size };

	memcpy(&remote.iov_base, &address, sizeof(address));

	ssize_t got = process_vm_readv(thread, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

int process_list_children(pid_t pid, struct pids *children)
{
	AUTO_CLOSEDIR DIR *threads = opendir(PROC_PATH(pid, "task"));
	AUTO_FREE char *word = NULL;
	size_t capacity = 0;

	for (const struct dirent *thread; threads && (thread = readdir(threads));) {
		char name[64];

		snprintf(name, sizeof(name), "task/%s/children", thread->d_name);

		AUTO_FCLOSE FILE *list = fopen(PROC_PATH(pid, name), "re");

		while (list && getdelim(&word, &capacity, ' ', list) > 0)
			TRY(vec_push(&children->list, (pid_t)strtol(word, NULL, 10)));
	}
	return 0;
}

int process_open_pidfd(pid_t pid)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	return pidfd < 0 ? process_fail_access(pid, errno) : pidfd;
}

bool process_has_ended(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

pid_t process_debugger(pid_t pid)
{
	unsigned long long debugger = 0;

	procfs_number(PROC_PATH(pid, "status"), "TracerPid:", 10, &debugger);
	return (pid_t)debugger;
}

static bool runs_program(pid_t pid, const struct stat *program)
{
	struct stat own;

	return stat(PROC_PATH(pid, "exe"), &own) == 0 && own.st_dev == program->st_dev &&
	       own.st_ino == program->st_ino;
}

bool process_runs_same_program(pid_t pid, pid_t other)
{
	struct stat program;

	return stat(PROC_PATH(other, "exe"), &program) == 0 && runs_program(pid, &program);
}

size_t process_count_same_program(pid_t pid)
{
	AUTO_CLOSEDIR DIR *processes = opendir("/proc");
	struct stat program;
	size_t count = 1;

	if (!processes || stat(PROC_PATH(pid, "exe"), &program) < 0)
		return count;
	for (const struct dirent *entry; (entry = readdir(processes));) {
		pid_t other = (pid_t)strtol(entry->d_name, NULL, 10);

		count += other > 0 && other != pid && runs_program(other, &program);
	}
	return count;
}

static void strip_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	if (length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0)
		text[length - suffix_length] = '\0';
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH. Returns whether it is of code. */
static bool parse_mapping(char *line, struct code_mapping *mapping)
{
	char *at = line;

	mapping->start = strtoull(at, &at, 16);
	mapping->end = strtoull(at + 1, &at, 16);
	if (strlen(at) < 6 || at[3] != 'x')
		return false;
	mapping->is_writable = at[2] == 'w';
	mapping->is_shared = at[4] == 's';
	mapping->file_offset = strtoull(at + 5, &at, 16);
	mapping->device = strtoull(at, &at, 16) << 32;
	mapping->device |= strtoull(at + 1, &at, 16);
	mapping->inode = strtoull(at, &at, 10);
	mapping->path = at + strspn(at, " ");
	strip_suffix(mapping->path, "\n");
	strip_suffix(mapping->path, " (deleted)");
	return true;
}

/* The kernel's own pages, such as the vDSO, have other names in brackets. */
static bool is_anonymous(const struct code_mapping *mapping)
{
	return !*mapping->path || text_starts_with(mapping->path, "[anon") ||
	       strcmp(mapping->path, "[heap]") == 0;
}

uint64_t process_program(pid_t pid)
{
	struct process_stat stat;

	return process_read_stat(process_live_thread(pid), &stat) < 0
		       ? 0
		       : program_identity(stat.stack_start, stat.code_end);
}

uint32_t process_code_pages(pid_t pid)
{
	unsigned long long own_kib = 0, library_kib = 0;

	procfs_number(PROC_PATH(pid, "status"), "VmExe:", 10, &own_kib);
	procfs_number(PROC_PATH(pid, "status"), "VmLib:", 10, &library_kib);
	return (uint32_t)((own_kib + library_kib) * 1024 / (unsigned)getpagesize());
}

int code_mappings_init(struct code_mappings *mappings, pid_t pid)
{
	AUTO_FCLOSE FILE *maps = fopen(PROC_PATH(pid, "maps"), "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	*mappings = (struct code_mappings){ 0 };
	if (!maps)
		return process_fail_access(pid, errno);
	while (getline(&line, &capacity, maps) > 0) {
		struct code_mapping mapping = { 0 };

		if (!parse_mapping(line, &mapping))
			continue;
		mappings->has_anonymous_code |= is_anonymous(&mapping);
		if (!mapping.inode || mapping.path[0] != '/')
			continue;
		TRY(vec_reserve(&mappings->list, mappings->list.count + 1));
		mapping.path = strdup(mapping.path);
		if (!mapping.path)
			return fail_memory();
		mappings->list.items[mappings->list.count++] = mapping;
	}
	return 0;
}

void code_mappings_deinit(struct code_mappings *mappings)
{
	vec_for_each(mapping, &mappings->list) {
		free(mapping->path);
		free(mapping->problem);
	}
	vec_free(&mappings->list);
}

uint64_t code_mappings_digest(const struct code_mappings *mappings)
{
	uint64_t digest = mappings->has_anonymous_code;

	vec_for_each(mapping, &mappings->list) {
		const uint64_t fields[] = { mapping->start,  mapping->end,   mapping->file_offset,
					    mapping->device, mapping->inode, mapping->is_writable };

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			digest = (digest ^ digest >> 32 ^ fields[i]) * 0x9e3779b97f4a7c15;
	}
	return digest;
}

/* For those who may not use map_files. */
static int find_by_path(const struct code_mapping *mapping, pid_t pid)
{
	AUTO_CLOSE int root = open(PROC_PATH(pid, "root"), O_PATH | O_CLOEXEC);

	/* Some kernels show the map to one who may not enter the root. Ours may hold the same file.
	 */
	bool in_own_root = root < 0 && errno == EACCES;

	if (in_own_root)
		root = open("/", O_PATH | O_CLOEXEC);
	if (root < 0)
		return -errno;

	AUTO_CLOSE int fd = procfs_find_in_root(root, mapping->path);
	struct stat status;

	TRY(fd);
	if (fstat(fd, &status) < 0)
		return -errno;
	/* A stacked file system reports another device than the map does, so only a guess is held
	 * to it. */
	bool same_device =
		mapping->device == ((uint64_t)major(status.st_dev) << 32 | minor(status.st_dev));

	return status.st_ino == mapping->inode && (same_device || !in_own_root) ? take_fd(&fd)
										: -ESTALE;
}

int code_mapping_open(const struct code_mapping *mapping, pid_t pid)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);

	AUTO_CLOSE int found = open(PROC_PATH(pid, name), O_PATH | O_CLOEXEC);

	if (found < 0)
		found = find_by_path(mapping, pid);
	struct process_stat stat;

	if (found < 0 && (process_read_stat(pid, &stat) < 0 || stat.is_exiting))
		return process_fail_access(pid, ESRCH);
	if (found < 0)
		return fail(-found, "cannot open %s as process %d has it: %s; run tracer with sudo",
			    mapping->path, pid, strerror(-found));

	int fd = procfs_open_if_regular(found);

	return fd < 0 ? fail(-fd, "cannot open %s: %s", mapping->path, strerror(-fd)) : fd;
}
