#include "plan/decoding_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define ENTRY_BITS 13
#define HINT_BITS 15
#define HINTING_BYTES 3
#define LONGEST_CACHED sizeof(uint64_t)

struct entry {
	uint64_t code;
	bool fixed_address;
	struct instruction instruction; /* of length 0 if there is none */
};

struct decoding_cache {
	const struct cpu *cpu;
	/* An instruction is found by its bytes, so its length is guessed from the first few. */
	uint8_t length_hints[1U << HINT_BITS];
	struct entry entries[1U << ENTRY_BITS];
};

int decoding_cache_create(const struct cpu *cpu, struct decoding_cache **cache)
{
	*cache = calloc(1, sizeof(**cache));
	if (!*cache)
		return fail_memory();
	(*cache)->cpu = cpu;
	return 0;
}

void decoding_cache_destroy(struct decoding_cache *cache)
{
	free(cache);
}

/* `length` is from 1 to LONGEST_CACHED. */
static uint64_t first_bytes(uint64_t word, size_t length)
{
	return word << (64 - 8 * length);
}

static size_t hash(uint64_t code, int bits)
{
	return (code ^ code >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static bool look_up(const struct decoding_cache *cache, uint64_t word, uint8_t length,
		    uint64_t address, bool fixed_address, struct instruction *out)
{
	uint64_t code = first_bytes(word, length);
	const struct entry *entry = &cache->entries[hash(code, ENTRY_BITS)];

	if (entry->code != code || entry->instruction.length != length ||
	    entry->fixed_address != fixed_address)
		return false;
	*out = entry->instruction;
	out->address = address;
	if (out->flags & IS_RELATIVE)
		out->target += address - entry->instruction.address;
	return true;
}

/* Relative instructions seldom have the same bytes twice, except for short jumps. */
static bool is_worth_keeping(const struct instruction *instruction)
{
	enum flow flow = instruction->flow;

	return flow != FLOW_INVALID && (!(instruction->flags & IS_RELATIVE) ||
					((flow == FLOW_JUMP || flow == FLOW_BRANCH) &&
					 instruction->length < HINTING_BYTES));
}

void decoding_cache_decode(struct decoding_cache *cache, const uint8_t *bytes, size_t available,
			   uint64_t address, bool fixed_address, struct instruction *out)
{
	uint64_t word;

	if (available < sizeof(word)) {
		cache->cpu->decode(bytes, available, address, fixed_address, out);
		return;
	}
	memcpy(&word, bytes, sizeof(word));
	word = le64toh(word);

	uint8_t *hint = &cache->length_hints[hash(first_bytes(word, HINTING_BYTES), HINT_BITS)];

	if (*hint && look_up(cache, word, *hint, address, fixed_address, out))
		return;
	cache->cpu->decode(bytes, available, address, fixed_address, out);
	if (out->length > LONGEST_CACHED || !is_worth_keeping(out))
		return;

	uint64_t code = first_bytes(word, out->length);

	*hint = out->length;
	cache->entries[hash(code, ENTRY_BITS)] = (struct entry){ code, fixed_address, *out };
}
