/* A library can keep old versions of a function beside the current one, all under one name. */
#pragma once

#include "binary/symbol_table.h"

/* Renames each old version as "name@VERSION", if its code is not that of all the others. */
int versions_add_to_names(struct symbol_table *table, Elf *elf);
