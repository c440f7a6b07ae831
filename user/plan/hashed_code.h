/* The FIPS modules that check their code in memory. Those that check their file need no care. */
#pragma once

#include "binary/module.h"
#include "process/invocation.h"

int hashed_code_find(struct module *module, const struct invocation *invocation,
		     struct address_ranges *found);
