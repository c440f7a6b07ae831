/* Code that a program replaces with a copy in anonymous memory, mostly to have it in huge pages. */
#pragma once

#include "process/image.h"
#include "process/invocation.h"

/* Whether a library is loaded that remaps the code of the other files. */
bool remapped_code_is_everywhere(const struct image *image, const struct invocation *invocation);
/* The parts of its own code that a file remaps. */
int remapped_code_find(struct module *module, const struct invocation *invocation,
		       struct address_ranges *found);
