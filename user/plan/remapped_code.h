/* Code that a program replaces with a copy in anonymous memory, mostly to have it in huge pages. */
#pragma once

#include "process/image.h"
#include "process/invocation.h"

/* Whether a library is loaded that does so to the other files. */
bool remapped_code_is_everywhere(const struct image *image, const struct invocation *invocation);
/* What a file does so to itself. */
int remapped_code_find(struct module *module, const struct invocation *invocation,
		       struct address_ranges *found);
