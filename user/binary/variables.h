/* A file's global variables. */
#pragma once

#include "binary/module.h"

/* Thread-locals are not found. It looks at every symbol. */
bool module_find_variable(struct module *module, const char *name, struct address_range *variable);
