/*
 * The memory that BPF writes and user space maps. A BPF array is allocated whole, so the arena is
 * many of them, which user space adds as needed and maps end to end. Both sides name a place by its
 * offset from the start.
 */
#pragma once

#include <linux/types.h>

#define CHUNK_SHIFT 20
#define CHUNK_SIZE (1U << CHUNK_SHIFT)
#define MAX_CHUNKS 32768
#define MAX_BLOCKS 131072 /* of each kind */

/* A block is named by its offset in these units, and 0 is none. */
#define BLOCK_UNIT 64
#define block_offset(block) ((__u64)(block)*BLOCK_UNIT)

/* A thread starts with small blocks, since it can start faster than large ones can be added. */
enum block_kind {
	BLOCK_SLOT,
	BLOCK_RING,  /* the only kind that may cross the end of a chunk */
	BLOCK_STACK, /* for frames, or for a sample */
	BLOCK_KINDS,
};
