/* A call that ends with a jump lasts until its callee returns, so that needs probes too. */
#pragma once

#include "plan/planner.h"

/* Where a site of `module` jumps to. The result has no module if that is not known. */
struct code_location tail_callee_locate(const struct image *image, struct module *module,
					const struct chosen_site *site);
/* Once a round's sites are chosen: takes the probes off the callees that turn out to need none. */
int tail_callees_settle(struct planner *planner);
/* The import slot that the PLT stub at `address` jumps through, or 0. */
uint64_t slot_of_stub(struct module *module, uint64_t address);
