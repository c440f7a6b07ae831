/* What the process as a whole allows a probe to do. */
#pragma once

#include "process/image.h"

/*
 * Whether nothing can interrupt a leaf function and look at its stack: the process has no signal
 * handler and no seccomp filter, and its code has no means to install one, cancel a thread, or load
 * or run code that could.
 */
bool process_leaves_stacks_alone(const struct image *image);

/* If it has, any process can turn one on at any time, as glibc does after mapping its libraries. */
bool machine_has_shadow_stacks(void);
