#pragma once

#include <linux/capability.h>
#include <stdbool.h>

bool has_capability(int capability);

/* Fails, with the fix, unless this process may load and attach the BPF programs. */
int privileges_check(void);
