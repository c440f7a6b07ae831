/*
 * Code that is not in memory as it is in the file. The kernel takes a probed instruction from the
 * file, so a probe there would run the old code, or land in the middle of the new.
 */
#pragma once

#include "process/image.h"

struct patches {
	VEC(struct address_range) list; /* of all files, by module_place_key() */
};

/* Adds those of one file. Breakpoints do not count, whoever set them. */
int patches_find(const struct image *image, struct module *module, struct patches *patches);
bool patches_touch(const struct patches *patches, const struct module *module,
		   struct address_range range);
