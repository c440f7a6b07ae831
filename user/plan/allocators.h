/* The functions through which programs ask for memory. */
#pragma once

#include "binary/module.h"
#include "probe_site.h"

/* Whether the symbol is one, and if so which of its arguments give the size. */
bool allocator_describe(const struct cpu *cpu, const struct symbol *symbol, bool file_has_malloc,
			struct allocation_size *size);
bool allocator_is_in(const struct module *module);
