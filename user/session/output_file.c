#include "session/output_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/log.h"
#include "session/output_guard.h"

static int fail_output(const char *path, int code)
{
	const char *fix = code == ENOENT   ? "create its directory, or choose another path with -o"
			  : code == EISDIR ? "name a file with -o"
			  : code == ENOSPC || code == EDQUOT
				  ? "free some space, or choose another disk with -o"
				  : "choose another path with -o";

	return fail(code, "cannot write %s: %s; %s", path, strerror(code), fix);
}

static int use_descriptor(struct output_file *file, int fd)
{
	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (file->stream)
		return 0;

	int result = fail_output(file->name, errno);

	cleanup_fd(&fd);
	return result;
}

static int use_standard_output(struct output_file *file)
{
	if (isatty(STDOUT_FILENO))
		return fail(EINVAL, "a trace is binary, and standard output is a terminal; "
				    "redirect it, or name a file with -o");
	file->name = "standard output";
	file->is_standard_output = true;
	return use_descriptor(file, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
}

static int give_to_invoker(int fd, const struct invoker *invoker)
{
	mode_t mask = umask(0);

	umask(mask);
	if (fchmod(fd, 0666 & ~mask) < 0)
		return -errno;
	return invoker->used_sudo && fchown(fd, invoker->uid, invoker->gid) < 0 ? -errno : 0;
}

/* NAME.old is replaced only if there is a NAME to move there, and a link there is not followed. */
static int check_replaced(const struct output_file *file)
{
	struct stat status;

	if (!file->old_path || lstat(file->final_path, &status) < 0)
		return 0;
	TRY(output_guard_check(file->final_path, file->target));
	if (lstat(file->old_path, &status) < 0 || S_ISLNK(status.st_mode))
		return 0;
	return output_guard_check(file->old_path, file->target);
}

static char *with_suffix(const char *path, const char *suffix)
{
	char *joined;

	return path && asprintf(&joined, "%s%s", path, suffix) >= 0 ? joined : NULL;
}

static int use_partial_file(struct output_file *file, const char *path,
			    const struct invoker *invoker)
{
	/* A symbolic link keeps pointing at the trace. */
	file->final_path = realpath(path, NULL) ?: strdup(path);
	file->old_path = with_suffix(file->final_path, ".old");

	AUTO_FREE char *partial_path = with_suffix(file->final_path, ".partial-XXXXXX");

	if (!file->old_path || !partial_path)
		return fail_memory();
	TRY(check_replaced(file));

	int fd = mkostemp(partial_path, O_CLOEXEC);

	if (fd < 0)
		return fail_output(path, errno);
	file->partial_path = TAKE(partial_path);
	TRY(use_descriptor(file, fd));
	/* Some file systems have no owners, and the trace matters more. */
	if (give_to_invoker(fd, invoker) < 0)
		log_debug("cannot set the owner or mode of %s", path);
	/* Finds a full disk now, not after the recording. */
	if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 4096) < 0 && (errno == ENOSPC || errno == EDQUOT))
		return fail_output(path, errno);
	return 0;
}

static bool is_standard_output(const struct stat *status)
{
	struct stat output;

	return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status->st_dev &&
	       output.st_ino == status->st_ino &&
	       (!S_ISCHR(output.st_mode) || isatty(STDOUT_FILENO));
}

int output_file_init(struct output_file *file, const char *path, const struct invoker *invoker)
{
	struct stat status;
	bool exists = stat(path, &status) == 0;

	*file = (struct output_file){ .name = path };
	if (strcmp(path, "-") == 0 || (exists && is_standard_output(&status)))
		return use_standard_output(file);
	if (exists && !S_ISREG(status.st_mode))
		return use_descriptor(file, open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY));
	return use_partial_file(file, path, invoker);
}

int output_file_protect_target(struct output_file *file, pid_t target)
{
	file->target = target;
	return check_replaced(file);
}

int output_file_make_private(struct output_file *file)
{
	struct stat status;
	int fd = fileno(file->stream);

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    fchmod(fd, S_IRUSR | S_IWUSR) == 0)
		return 0;
	return fail(errno,
		    "cannot keep others from reading %s, which is to hold requests: %s; choose "
		    "another path with -o",
		    file->name, strerror(errno));
}

int output_file_follow_mode(struct output_file *file, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_mode & S_IROTH ? 0
								   : output_file_make_private(file);
}

int output_file_publish(struct output_file *file)
{
	if (!file->partial_path)
		return 0;
	TRY(check_replaced(file));
	if (rename(file->final_path, file->old_path) < 0 && errno != ENOENT)
		return fail_output(file->old_path, errno);
	if (rename(file->partial_path, file->final_path) < 0) {
		int result = fail_output(file->name, errno);

		rename(file->old_path, file->final_path);
		return result;
	}
	free(TAKE(file->partial_path));
	return 0;
}

int output_file_commit(struct output_file *file)
{
	if (fclose(TAKE(file->stream)) != 0)
		return fail_output(file->name, errno);
	return output_file_publish(file);
}

int output_file_copy(struct output_file *file, int fd)
{
	char bytes[1 << 16];
	off_t offset = 0;

	TRY(output_file_follow_mode(file, fd));
	for (ssize_t got; (got = pread(fd, bytes, sizeof(bytes), offset)) != 0; offset += got)
		if (got < 0 || fwrite(bytes, 1, (size_t)got, file->stream) != (size_t)got)
			return fail_output(file->name, errno);
	return output_file_commit(file);
}

int output_file_fail(const struct output_file *file, int code)
{
	return fail_output(file->name, code);
}

void output_file_deinit(struct output_file *file)
{
	struct stat status;

	cleanup_stream(&file->stream);
	if (file->partial_path && stat(file->partial_path, &status) == 0 && status.st_size > 0)
		log_info("what could be written is in %s", file->partial_path);
	else if (file->partial_path)
		unlink(file->partial_path);
	free(file->partial_path);
	free(file->final_path);
	free(file->old_path);
}
