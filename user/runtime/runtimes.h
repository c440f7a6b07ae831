/* Code that serves a language or an allocator. Samples explain it, and it is probed only on
 * request. */
#pragma once

#include "binary/module.h"

/* `symbol` is as it is in the file, and empty for a function that has no name. */
bool runtime_owns(const struct module *module, const char *symbol);
/* Whether the file is an interpreter or a virtual machine, so that nearly all of it is hot in turn.
 */
bool runtime_is_interpreter(const struct module *module);
