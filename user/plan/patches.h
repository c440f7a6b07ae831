/*
 * Code that is not in memory as it is in the file. The kernel takes a probed instruction from the
 * file, so a probe there would run the old code, or land in the middle of the new.
 */
#pragma once

#include "process/image.h"

/* Fills in the module's `patches`. Breakpoints do not count, whoever set them. */
int patches_find(const struct image *image, struct module *module);
bool patches_touch(const struct module *module, struct address_range range);
