#include "watch/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/lock.h"
#include "watch/summary.h"

#define PARTIAL_FILE ".partial"
#define MAX_FILES 10000

static int give_to_owner(const struct store *store, int fd)
{
	const struct invoker *owner = &store->options.owner;

	return owner->used_sudo ? fchown(fd, owner->uid, owner->gid) : 0;
}

static int open_directory(struct store *store)
{
	const char *path = store->options.path;
	bool is_new = mkdir(path, 0777) == 0;

	if (is_new || errno == EEXIST)
		store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->directory < 0 || faccessat(store->directory, ".", W_OK, AT_EACCESS) < 0)
		return fail(errno,
			    "cannot keep incidents in %s: %s; choose another directory with --dir",
			    path, strerror(errno));
	if (flock(store->directory, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return fail(EBUSY,
			    "another watch keeps its incidents in %s; stop it, or choose another "
			    "directory with --dir",
			    path);
	if (is_new)
		give_to_owner(store, store->directory);
	return 0;
}

int store_init(struct store *store, const struct store_options *options)
{
	struct stat summary;

	*store = (struct store){ .options = *options,
				 .directory = -1,
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	TRY(open_directory(store));
	TRY(kept_files_list(store->directory, &store->files));
	vec_for_each(file, &store->files.list)
		store->bytes += file->bytes;
	if (fstatat(store->directory, SUMMARY_FILE, &summary, 0) == 0)
		store->summary_bytes = (uint64_t)summary.st_size;
	return 0;
}

void store_deinit(struct store *store)
{
	if (store->options.path)
		cleanup_fd(&store->directory);
	vec_free(&store->files.list);
}

FILE *store_open(int directory, const char *name)
{
	AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (stream)
		take_fd(&fd);
	return stream;
}

struct kept_file store_worst(struct store *store, uint32_t incident)
{
	struct kept_file worst = { 0 };

	LOCK_SCOPE(&store->lock);
	vec_for_each(file, &store->files.list)
		if (file->incident == incident && file->microseconds > worst.microseconds)
			worst = *file;
	return worst;
}

/* The lock is not held for the disk, which may be slow. */
static void remove_file(struct store *store, size_t index)
{
	struct kept_file *file = &store->files.list.items[index];

	unlinkat(store->directory, file->name, 0);
	LOCK_SCOPE(&store->lock);
	store->bytes -= file->bytes;
	memmove(file, file + 1, (--store->files.list.count - index) * sizeof(*file));
}

static void make_room(struct store *store, uint64_t bytes)
{
	for (; store->files.list.count &&
	       (store->files.list.count >= MAX_FILES ||
		store->bytes + store->summary_bytes + bytes > store->options.max_bytes);
	     store->evicted++)
		remove_file(store, 0);
}

static int copy_out(int fd, FILE *contents)
{
	off_t offset = 0;
	ssize_t sent;

	while ((sent = sendfile(fd, fileno(contents), &offset, 1U << 30)) > 0)
		continue;
	return sent < 0 ? -1 : fsync(fd);
}

static int write_file(struct store *store, const char *name, FILE *contents)
{
	int directory = store->directory;

	unlinkat(directory, PARTIAL_FILE, 0);

	AUTO_CLOSE int fd = openat(directory, PARTIAL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   store->options.is_private ? 0600 : 0666);

	if (fd >= 0)
		give_to_owner(store, fd);
	if (fd >= 0 && copy_out(fd, contents) == 0 &&
	    renameat(directory, PARTIAL_FILE, directory, name) == 0)
		return 0;

	int code = errno;

	unlinkat(directory, PARTIAL_FILE, 0);
	return fail(code, "cannot write in %s: %s", store->options.path, strerror(code));
}

static void remove_all_but_first(struct store *store, uint32_t incident)
{
	bool is_first = true;

	for (size_t i = 0; i < store->files.list.count; i++) {
		if (store->files.list.items[i].incident != incident)
			continue;
		if (!is_first)
			remove_file(store, i--);
		is_first = false;
	}
}

static uint64_t size_of(FILE *contents)
{
	struct stat status;

	return fstat(fileno(contents), &status) == 0 ? (uint64_t)status.st_size : 0;
}

int store_add(struct store *store, struct kept_file file, FILE *contents)
{
	file.bytes = size_of(contents);
	if (file.microseconds <= store_worst(store, file.incident).microseconds)
		return false;
	if (file.bytes + store->summary_bytes > store->options.max_bytes)
		return fail(EFBIG, "a trace does not fit in --max-size beside the summary");
	TRY(write_file(store, file.name, contents));
	remove_all_but_first(store, file.incident);
	make_room(store, file.bytes);
	LOCK_SCOPE(&store->lock);
	TRY(vec_push(&store->files.list, file));
	store->bytes += file.bytes;
	return true;
}

int store_replace_summary(struct store *store, FILE *contents)
{
	TRY(write_file(store, SUMMARY_FILE, contents));
	store->summary_bytes = size_of(contents);
	make_room(store, 0);
	return 0;
}
