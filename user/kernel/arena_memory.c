#include "kernel/arena_memory.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/log.h"
#include "base/task.h"
#include "kernel/skeleton.h"

enum chunk_state {
	CHUNK_COMING,
	CHUNK_MAPPED,
	CHUNK_FAILED
};

struct chunk {
	bool is_urgent; /* not before the recording, when no event waits for it */
	struct arena *arena;
	uint32_t index;
	uint32_t state; /* set by a worker */
	int error;
};

struct arena {
	struct workers *workers;
	pthread_mutex_t creating;
	int chunks_fd;
	char *base;
	size_t reserved_chunks, max_chunks, requested, ready;
	uint64_t used;
	int error; /* that ended its growth */
	struct chunk chunks[];
};

int arena_create(struct programs *programs, struct workers *workers, uint64_t max_bytes,
		 struct arena **out)
{
	size_t count = MIN(max_bytes / CHUNK_SIZE, MAX_CHUNKS);
	AUTO_FREE struct arena *arena = calloc(1, sizeof(*arena) + count * sizeof(struct chunk));

	if (!arena)
		return fail_memory();
	*arena = (struct arena){ .workers = workers,
				 .creating = PTHREAD_MUTEX_INITIALIZER,
				 .chunks_fd = bpf_map__fd(programs->skeleton->maps.chunks),
				 .base = mmap(NULL, count * CHUNK_SIZE, PROT_NONE,
					      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
				 .reserved_chunks = count,
				 .max_chunks = count,
				 .used = BLOCK_UNIT };
	if (arena->base == MAP_FAILED)
		return fail(errno,
			    "cannot set aside addresses for the rings: %s; lower --max-memory",
			    strerror(errno));
	*out = TAKE(arena);
	return 0;
}

void arena_destroy(struct arena *arena)
{
	if (!arena)
		return;
	workers_wait(arena->workers);
	munmap(arena->base, arena->reserved_chunks * CHUNK_SIZE);
	free(arena);
}

char *arena_base(const struct arena *arena)
{
	return arena->base;
}

uint64_t arena_size(const struct arena *arena)
{
	return arena->requested * CHUNK_SIZE;
}

/* One at a time, as clearing the memory of many at once would keep every CPU from the target. */
static int create_chunk_map(struct arena *arena)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	pthread_mutex_lock(&arena->creating);

	int fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, "arena", sizeof(__u32), CHUNK_SIZE, 1, &options);

	pthread_mutex_unlock(&arena->creating);
	return fd;
}

/* The update takes effect at once and then waits many milliseconds, which only this thread feels.
 */
static void add_chunk(void *argument)
{
	struct chunk *chunk = argument;

	thread_set_urgent(chunk->is_urgent);

	AUTO_CLOSE int fd = create_chunk_map(chunk->arena);

	if (fd >= 0 && mmap(chunk->arena->base + (size_t)chunk->index * CHUNK_SIZE, CHUNK_SIZE,
			    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED) {
		__atomic_store_n(&chunk->state, CHUNK_MAPPED, __ATOMIC_RELEASE);
		if (bpf_map_update_elem(chunk->arena->chunks_fd, &chunk->index, &fd, BPF_ANY) == 0)
			return;
	}
	chunk->error = errno;
	__atomic_store_n(&chunk->state, CHUNK_FAILED, __ATOMIC_RELEASE);
}

uint32_t arena_allocate(struct arena *arena, uint64_t size, double share)
{
	bool would_cross = size <= CHUNK_SIZE && arena->used % CHUNK_SIZE + size > CHUNK_SIZE;
	uint64_t start = roundup(arena->used, would_cross ? CHUNK_SIZE : BLOCK_UNIT);

	if ((double)(start + size) > share * (double)(arena->max_chunks * CHUNK_SIZE))
		return 0;
	arena->used = start + size;
	while (arena_size(arena) < arena->used) {
		struct chunk *chunk = &arena->chunks[arena->requested];

		*chunk = (struct chunk){ .arena = arena,
					 .index = (uint32_t)arena->requested++,
					 .is_urgent = thread_is_urgent() };
		workers_run(arena->workers, add_chunk, chunk);
	}
	return (uint32_t)(start / BLOCK_UNIT);
}

bool arena_is_growing(const struct arena *arena)
{
	return arena->ready < MIN(arena->requested, arena->max_chunks);
}

int arena_check(const struct arena *arena)
{
	if (arena->error == EMFILE || arena->error == ENFILE)
		return programs_fail(arena->error, "add memory for the rings");
	if (arena->error)
		return fail(ENOMEM, "the kernel has no memory for the rings; lower --buffer");
	return 0;
}

static void stop_growing(struct arena *arena, int error)
{
	arena->max_chunks = arena->ready;
	arena->error = error;
	/* With none at all, the recording fails and says why. */
	if (arena->ready && arena_check(arena) < 0)
		log_info("further threads may lose events: %s", error_message());
}

uint64_t arena_ready(struct arena *arena)
{
	while (arena_is_growing(arena)) {
		const struct chunk *chunk = &arena->chunks[arena->ready];
		uint32_t state = __atomic_load_n(&chunk->state, __ATOMIC_ACQUIRE), map_id;

		if (state == CHUNK_FAILED)
			stop_growing(arena, chunk->error);
		if (state != CHUNK_MAPPED ||
		    bpf_map_lookup_elem(arena->chunks_fd, &chunk->index, &map_id) != 0)
			break;
		arena->ready++;
	}
	return arena->ready * CHUNK_SIZE;
}
