#include "session/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/task.h"
#include "base/vec.h"

#define ROOMY_BYTES (8U << 20)
#define MAX_BYTES (64U << 20)

#define PATIENCE (2 * SECOND)

struct bytes {
	VEC(char) list;
};

struct spool {
	int fd, cancel_fd;
	bool is_file;
	FILE *stream;
	struct task task;
	pthread_mutex_t lock; /* over what follows */
	pthread_cond_t has_bytes;
	struct bytes queued;
	uint64_t taken, written;
	int error;
	bool is_closing;
	char buffer[128U << 10]; /* the stream's; each time that it fills, the thread is woken */
};

/* Only so much is sure not to block on a pipe, whose reader may never come back. */
static ssize_t write_some(const struct spool *spool, const char *bytes, size_t size)
{
	struct pollfd events[] = { { .fd = spool->task.stop_fd, .events = POLLIN },
				   { .fd = spool->fd, .events = POLLOUT } };

	if (!spool->is_file && poll(events, ARRAY_SIZE(events), -1) > 0 && events[0].revents)
		return -ECANCELED;

	ssize_t written = write(spool->fd, bytes, spool->is_file ? size : MIN(size, PIPE_BUF));

	return written >= 0 ? written : errno == EAGAIN || errno == EINTR ? 0 : -errno;
}

static void write_batch(struct spool *spool, struct bytes *batch)
{
	for (size_t done = 0; done < batch->list.count && !spool->error;) {
		pthread_mutex_unlock(&spool->lock);

		ssize_t written =
			write_some(spool, batch->list.items + done, batch->list.count - done);

		pthread_mutex_lock(&spool->lock);
		spool->error = written < 0 ? (int)-written : spool->error;
		done += (size_t)MAX(written, 0);
		spool->written += (size_t)MAX(written, 0);
	}
	batch->list.count = 0;
}

static int write_until_closed(void *context)
{
	struct spool *spool = context;
	AUTO_VEC struct bytes batch = { 0 };

	thread_set_urgent(true);
	pthread_mutex_lock(&spool->lock);
	while (!spool->is_closing) {
		struct bytes empty = batch;

		batch = spool->queued;
		spool->queued = empty;
		if (batch.list.count)
			write_batch(spool, &batch);
		else
			pthread_cond_wait(&spool->has_bytes, &spool->lock);
	}
	pthread_mutex_unlock(&spool->lock);
	return 0;
}

static uint64_t unwritten(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);

	uint64_t bytes = spool->error ? 0 : spool->taken - spool->written;

	pthread_mutex_unlock(&spool->lock);
	return bytes;
}

int spool_error(struct spool *spool)
{
	return __atomic_load_n(&spool->error, __ATOMIC_RELAXED);
}

static int wait_until_at_most(struct spool *spool, uint64_t most)
{
	uint64_t moved_at = clock_now();

	for (uint64_t left, before = 0; (left = unwritten(spool)) > most; before = left) {
		moved_at = left == before ? moved_at : clock_now();
		if (clock_now() > moved_at + PATIENCE &&
		    poll(&(struct pollfd){ .fd = spool->cancel_fd, .events = POLLIN }, 1, 0) > 0)
			__atomic_store_n(&spool->error, ECANCELED, __ATOMIC_RELAXED);
		clock_sleep(MILLISECOND / 2);
	}
	return spool_error(spool);
}

int spool_wait(struct spool *spool)
{
	return wait_until_at_most(spool, 0);
}

static ssize_t queue_bytes(void *context, const char *bytes, size_t size)
{
	struct spool *spool = context;
	int error = wait_until_at_most(spool, MAX_BYTES);

	pthread_mutex_lock(&spool->lock);
	error = error ?: -vec_reserve(&spool->queued.list, spool->queued.list.count + size + 1);
	if (!error) {
		memcpy(spool->queued.list.items + spool->queued.list.count, bytes, size);
		spool->queued.list.count += size;
		spool->taken += size;
		pthread_cond_signal(&spool->has_bytes);
	}
	pthread_mutex_unlock(&spool->lock);
	errno = error;
	return error ? 0 : (ssize_t)size;
}

static int seek(void *context, off64_t *offset, int whence)
{
	struct spool *spool = context;

	if (!spool->is_file || fcntl(spool->fd, F_GETFL) & O_APPEND || spool_wait(spool))
		return -1;
	*offset = lseek(spool->fd, *offset, whence);
	return *offset < 0 ? -1 : 0;
}

int spool_create(int fd, int cancel_fd, struct spool **out)
{
	AUTO(spool) spool = calloc(1, sizeof(*spool));
	struct stat status;

	if (!spool)
		return fail_memory();
	*spool = (struct spool){ .fd = fd,
				 .cancel_fd = cancel_fd,
				 .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .has_bytes = PTHREAD_COND_INITIALIZER };
	spool->stream = fopencookie(spool, "w",
				    (cookie_io_functions_t){ .write = queue_bytes, .seek = seek });
	if (!spool->stream)
		return fail_memory();
	setbuffer(spool->stream, spool->buffer, sizeof(spool->buffer));
	TRY(task_start(&spool->task, write_until_closed, spool));
	*out = TAKE(spool);
	return 0;
}

void spool_destroy(struct spool *spool)
{
	if (!spool)
		return;
	pthread_mutex_lock(&spool->lock);
	spool->is_closing = true;
	spool->error = spool->error ?: ECANCELED;
	pthread_cond_signal(&spool->has_bytes);
	pthread_mutex_unlock(&spool->lock);
	task_stop(&spool->task);
	cleanup_stream(&spool->stream);
	vec_free(&spool->queued.list);
	free(spool);
}

FILE *spool_stream(const struct spool *spool)
{
	return spool->stream;
}

bool spool_has_room(struct spool *spool)
{
	return unwritten(spool) < ROOMY_BYTES;
}
