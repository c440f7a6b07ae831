/* Finds the FIPS modules that hash their code in memory, and so would notice a breakpoint. */
#pragma once

#include "binary/module.h"
#include "process/invocation.h"

int hashed_code_find(struct module *module, const struct invocation *invocation,
		     struct address_ranges *found);
