#include "plan/allocators.h"

#include <string.h>

#include "base/text.h"

#define NONE (-1)

static const struct {
	const char *name;
	int size, count; /* the arguments' numbers */
	bool frees_at_zero;
} allocators[] = {
	{ "malloc", 0, NONE, false },	      { "calloc", 1, 0, false },
	{ "realloc", 1, NONE, true },	      { "reallocarray", 2, 1, true },
	{ "memalign", 1, NONE, false },	      { "aligned_alloc", 1, NONE, false },
	{ "posix_memalign", 2, NONE, false }, { "valloc", 0, NONE, false },
	{ "pvalloc", 0, NONE, false },	      { "mallocx", 0, NONE, false },
	{ "rallocx", 1, NONE, false },
};

/* The prefixes of jemalloc as built into Redis and Rust programs, of tcmalloc and of mimalloc. */
static const char *without_prefix(const char *name)
{
	static const char *const prefixes[] = { "je_", "_rjem_", "tc_", "mi_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return name + strlen(prefixes[i]);
	return name;
}

/* The C++ library's operator new calls malloc(), but one that an allocator defines may not. */
static bool is_operator_new(const char *name)
{
	static const char *const kinds[] = { "", "RKSt9nothrow_t", "St11align_val_t",
					     "St11align_val_tRKSt9nothrow_t" };

	if (!text_starts_with(name, "_Znwm") && !text_starts_with(name, "_Znam"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(name + strlen("_Znwm"), kinds[i]) == 0)
			return true;
	return false;
}

bool allocator_describe(const struct cpu *cpu, const struct symbol *symbol, bool file_has_malloc,
			struct allocation_size *size)
{
	const uint8_t *registers = cpu->argument_registers;
	const char *name = file_has_malloc && is_operator_new(symbol->name)
				   ? "malloc"
				   : without_prefix(symbol->name);

	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		if (strcmp(name, allocators[i].name) == 0) {
			*size = (struct allocation_size){ registers[allocators[i].size],
							  allocators[i].count == NONE
								  ? NO_REGISTER
								  : registers[allocators[i].count],
							  allocators[i].frees_at_zero };
			return true;
		}
	}
	return false;
}

bool allocator_is_in(const struct module *module)
{
	vec_for_each(symbol, &module->symbols.symbols)
		if (strcmp(without_prefix(symbol->name), "malloc") == 0)
			return true;
	return false;
}
