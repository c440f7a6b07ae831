#include "kernel/slots.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/arena_memory.h"
#include "kernel/skeleton.h"

/* Spare blocks serve the threads that start, or get busy, before more memory has been added. */
#define SPARE_SLOTS 1024
/* Only a thread that is running can come to need a large block. */
#define SPARE_LARGE_BLOCKS_PER_CPU 16
#define MAX_SPARE_BYTES (48U << 20) /* of each kind */
/* The rest of the cap is for slots, without which a thread has nothing. */
#define LARGE_BLOCKS_SHARE 0.875

struct pool {
	int queue_fd;
	uint64_t block_size;
	size_t fewest_spare;
	size_t allocated, ready; /* of `blocks` */
	uint64_t offered;	 /* again each time that one comes back */
	uint32_t blocks[MAX_BLOCKS];
};

struct slots {
	struct programs *programs;
	struct arena *arena;
	struct slot_memory memory;
	uint64_t cpus;
	struct pool pools[BLOCK_KINDS];
};

static void offer(struct pool *pool, uint32_t block)
{
	if (block && bpf_map_update_elem(pool->queue_fd, NULL, &block, BPF_ANY) == 0)
		pool->offered++;
}

static void offer_what_has_arrived(struct slots *slots)
{
	uint64_t ready = arena_ready(slots->arena);

	for (struct pool *pool = slots->pools; pool < slots->pools + BLOCK_KINDS; pool++) {
		while (pool->ready < pool->allocated &&
		       block_offset(pool->blocks[pool->ready]) + pool->block_size <= ready) {
			__atomic_store_n(&pool->ready, pool->ready + 1, __ATOMIC_RELEASE);
			offer(pool, pool->blocks[pool->ready - 1]);
		}
	}
}

static void grow(struct slots *slots, enum block_kind kind, size_t threads)
{
	struct pool *pool = &slots->pools[kind];
	uint64_t taken = __atomic_load_n(&slots->programs->skeleton->bss->blocks_taken[kind],
					 __ATOMIC_RELAXED);
	size_t in_use = MAX(pool->ready - (pool->offered - taken), threads);
	size_t wanted = MIN(in_use + MAX(pool->fewest_spare, in_use / 2), MAX_BLOCKS);

	for (uint32_t block; pool->allocated < wanted &&
			     (block = arena_allocate(slots->arena, pool->block_size,
						     kind == BLOCK_SLOT ? 1 : LARGE_BLOCKS_SHARE));)
		pool->blocks[pool->allocated++] = block;
}

static void grow_all(struct slots *slots, size_t threads)
{
	grow(slots, BLOCK_RING, 0);
	grow(slots, BLOCK_STACK, 0);
	grow(slots, BLOCK_SLOT, threads);
}

void slots_replenish(struct slots *slots)
{
	grow_all(slots, programs_thread_forecast(slots->programs));
	offer_what_has_arrived(slots);
}

bool slots_are_growing(const struct slots *slots)
{
	return arena_is_growing(slots->arena);
}

static void init_pools(struct slots *slots, uint64_t max_bytes)
{
	const struct programs_settings *settings = &slots->programs->config.settings;
	const struct tracer_bpf *skeleton = slots->programs->skeleton;
	uint64_t large = SPARE_LARGE_BLOCKS_PER_CPU * slots->cpus;
	const struct {
		const struct bpf_map *queue;
		uint64_t size, spare;
	} kinds[BLOCK_KINDS] = {
		[BLOCK_SLOT] = { skeleton->maps.free_slots, slot_size(settings), SPARE_SLOTS },
		[BLOCK_RING] = { skeleton->maps.free_rings,
				 (settings->ring_mask + 1) * event_stride(settings),
				 settings->filter ? large / 2 : large },
		[BLOCK_STACK] = { skeleton->maps.free_stacks, STACK_BLOCK_SIZE, large },
	};
	uint64_t spare_bytes = MIN(max_bytes / 8, MAX_SPARE_BYTES);

	for (int kind = 0; kind < BLOCK_KINDS; kind++) {
		struct pool *pool = &slots->pools[kind];

		pool->queue_fd = bpf_map__fd(kinds[kind].queue);
		pool->block_size = kinds[kind].size;
		pool->fewest_spare = MIN(spare_bytes / pool->block_size + 1, kinds[kind].spare);
	}
}

int slots_create(struct programs *programs, struct workers *workers, size_t threads,
		 uint64_t max_bytes, struct slots **out)
{
	AUTO(slots) slots = calloc(1, sizeof(*slots));

	if (!slots)
		return fail_memory();
	slots->programs = programs;
	slots->cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	TRY(arena_create(programs, workers, max_bytes, &slots->arena));
	slots->memory = (struct slot_memory){ arena_base(slots->arena), programs->config.settings };
	init_pools(slots, max_bytes);
	grow_all(slots, threads);
	if (!slots->pools[BLOCK_RING].allocated)
		return fail(ENOMEM,
			    "the rings need at least %" PRIu64 " MiB and the memory cap is %" PRIu64
			    " MiB; lower --buffer or raise --max-memory",
			    (uint64_t)((double)slots->pools[BLOCK_RING].block_size /
				       LARGE_BLOCKS_SHARE) /
					    CHUNK_SIZE +
				    1,
			    max_bytes >> 20);
	for (offer_what_has_arrived(slots); slots_are_growing(slots); offer_what_has_arrived(slots))
		clock_sleep(MILLISECOND / 4);
	if (!slots_count(slots))
		return arena_check(slots->arena) ?: fail_memory();
	*out = TAKE(slots);
	return 0;
}

void slots_destroy(struct slots *slots)
{
	if (slots)
		arena_destroy(slots->arena);
	free(slots);
}

/* They are taken in the order that they were made, and are counted just after being taken. */
size_t slots_count(const struct slots *slots)
{
	uint64_t taken = __atomic_load_n(&slots->programs->skeleton->bss->blocks_taken[BLOCK_SLOT],
					 __ATOMIC_RELAXED);

	return MIN(__atomic_load_n(&slots->pools[BLOCK_SLOT].ready, __ATOMIC_ACQUIRE),
		   taken + slots->cpus);
}

struct thread_slot *slots_at(const struct slots *slots, size_t index)
{
	return (void *)(arena_base(slots->arena) +
			block_offset(slots->pools[BLOCK_SLOT].blocks[index]));
}

const struct slot_memory *slots_memory(const struct slots *slots)
{
	return &slots->memory;
}

uint64_t slots_bytes(const struct slots *slots)
{
	return arena_size(slots->arena);
}

void slots_recycle(struct slots *slots, struct thread_slot *slot)
{
	uint32_t block = slot->block;

	offer(&slots->pools[BLOCK_RING], slot->ring_block);
	offer(&slots->pools[BLOCK_STACK], slot->frames_block);
	offer(&slots->pools[BLOCK_STACK], slot->watch.sample_block);
	memset(slot, 0, offsetof(struct thread_slot, first_frames));
	offer(&slots->pools[BLOCK_SLOT], block);
}

uint32_t slots_block(const struct slots *slots, size_t index)
{
	return slots->pools[BLOCK_SLOT].blocks[index];
}
