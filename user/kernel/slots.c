#include "kernel/slots.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/task.h"
#include "base/vec.h"
#include "kernel/skeleton.h"

/* Enough for the threads that start, all at once, before more memory has been added. */
#define SPARE_BYTES (72U << 20)
#define MOST_SPARE_SLOTS 384

struct chunk {
	struct slots *slots;
	uint32_t index;
	char *memory; /* set by a worker */
	int error;    /* or this */
};

struct slots {
	struct programs *programs;
	struct workers *workers;
	size_t most_chunks, fewest_spare;
	size_t requested, ready; /* chunks */
	struct chunk chunks[MAX_CHUNKS];
};

static size_t slots_per_chunk(const struct slots *slots)
{
	return (size_t)1 << slots->programs->chunk_shift;
}

static size_t chunk_size(const struct slots *slots)
{
	return slots->programs->slot_size * slots_per_chunk(slots);
}

static int chunks_fd(const struct slots *slots)
{
	return bpf_map__fd(slots->programs->skeleton->maps.chunks);
}

/* The update takes effect at once and then waits many milliseconds, which only this thread feels.
 */
static void add_chunk(void *argument)
{
	struct chunk *chunk = argument;

	thread_make_urgent();

	AUTO_CLOSE int fd = programs_create_chunk(chunk->slots->programs);
	char *memory = fd < 0 ? MAP_FAILED
			      : mmap(NULL, chunk_size(chunk->slots), PROT_READ | PROT_WRITE,
				     MAP_SHARED, fd, 0);

	if (memory != MAP_FAILED) {
		__atomic_store_n(&chunk->memory, memory, __ATOMIC_RELEASE);
		if (bpf_map_update_elem(chunks_fd(chunk->slots), &chunk->index, &fd, BPF_ANY) == 0)
			return;
	}
	__atomic_store_n(&chunk->error, ENOMEM, __ATOMIC_RELEASE);
}

static void offer_slot(struct slots *slots, size_t index)
{
	uint32_t value = (uint32_t)index;

	bpf_map_update_elem(bpf_map__fd(slots->programs->skeleton->maps.free_slots), NULL, &value,
			    BPF_ANY);
}

static void offer_arrived_chunks(struct slots *slots)
{
	while (slots_are_growing(slots)) {
		struct chunk *chunk = &slots->chunks[slots->ready];
		size_t first = slots_count(slots);
		uint32_t map_id;

		if (__atomic_load_n(&chunk->error, __ATOMIC_ACQUIRE)) {
			slots->most_chunks = slots->ready;
			return;
		}
		if (!__atomic_load_n(&chunk->memory, __ATOMIC_ACQUIRE) ||
		    bpf_map_lookup_elem(chunks_fd(slots), &chunk->index, &map_id) != 0)
			return;
		__atomic_store_n(&slots->ready, slots->ready + 1, __ATOMIC_RELEASE);
		for (size_t i = first; i < slots_count(slots); i++)
			offer_slot(slots, i);
	}
}

void slots_replenish(struct slots *slots, size_t in_use)
{
	size_t wanted = in_use + MAX(slots->fewest_spare, in_use / 2);

	while (slots->requested * slots_per_chunk(slots) < wanted &&
	       slots->requested < slots->most_chunks) {
		struct chunk *chunk = &slots->chunks[slots->requested];

		*chunk = (struct chunk){ .slots = slots, .index = (uint32_t)slots->requested++ };
		workers_run(slots->workers, add_chunk, chunk);
	}
	offer_arrived_chunks(slots);
}

bool slots_are_growing(const struct slots *slots)
{
	return slots->ready < MIN(slots->requested, slots->most_chunks);
}

int slots_create(struct programs *programs, struct workers *workers, size_t threads,
		 uint64_t most_bytes, struct slots **out)
{
	AUTO(slots) slots = calloc(1, sizeof(*slots));

	if (!slots)
		return fail_memory();
	slots->programs = programs;
	slots->workers = workers;
	slots->most_chunks = MIN(most_bytes / chunk_size(slots), MAX_CHUNKS);
	slots->fewest_spare =
		MIN(MIN(most_bytes / 8, SPARE_BYTES) / programs->slot_size + 1, MOST_SPARE_SLOTS);
	if (!slots->most_chunks)
		return fail(ENOMEM,
			    "the rings need at least %zu MiB and the memory cap is %" PRIu64
			    " MiB; lower --buffer or raise --max-memory",
			    (chunk_size(slots) >> 20) + 1, most_bytes >> 20);
	for (slots_replenish(slots, threads); slots_are_growing(slots); offer_arrived_chunks(slots))
		clock_sleep(MILLISECOND / 4);
	if (!slots->ready)
		return fail(ENOMEM, "the kernel has no memory for the rings; lower --buffer");
	*out = TAKE(slots);
	return 0;
}

void slots_destroy(struct slots *slots)
{
	if (!slots)
		return;
	workers_wait(slots->workers);
	for (size_t i = 0; i < slots->requested; i++)
		if (slots->chunks[i].memory)
			munmap(slots->chunks[i].memory, chunk_size(slots));
	free(slots);
}

size_t slots_count(const struct slots *slots)
{
	return __atomic_load_n(&slots->ready, __ATOMIC_ACQUIRE) * slots_per_chunk(slots);
}

struct thread_slot *slots_at(const struct slots *slots, size_t index)
{
	char *memory = slots->chunks[index >> slots->programs->chunk_shift].memory;

	return (struct thread_slot *)(memory + (index & (slots_per_chunk(slots) - 1)) *
						       slots->programs->slot_size);
}

uint64_t slots_bytes(const struct slots *slots)
{
	return slots->requested * chunk_size(slots);
}

void slots_recycle(struct slots *slots, size_t index)
{
	struct thread_slot *slot = slots_at(slots, index);

	slot->head = slot->tail = slot->last_cookie = 0;
	slot->counters = (struct slot_counters){ 0 };
	slot->stack.address_bias = slot->stack.depth = slot->stack.decided = slot->is_parked = 0;
	__atomic_store_n(&slot->state, SLOT_FREE, __ATOMIC_RELEASE);
	offer_slot(slots, index);
}
