/* Decoded instructions by their bytes. Most are repeats, and a lookup is far quicker. */
#pragma once

#include "arch/cpu.h"
#include "base/cleanup.h"

struct decoding_cache;

int decoding_cache_create(const struct cpu *cpu, struct decoding_cache **cache);
void decoding_cache_destroy(struct decoding_cache *cache);
DEFINE_CLEANUP(decoding_cache)

/* Gives what the CPU's `decode` would. */
void decoding_cache_decode(struct decoding_cache *cache, const uint8_t *bytes, size_t available,
			   uint64_t address, bool fixed_address, struct instruction *instruction);
