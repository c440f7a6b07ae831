#pragma once

#include "symbols/symbol_table.h"

/* Adds the functions in .gopclntab, which Go 1.18 and later keep even in a stripped program. */
int go_names_add(struct symbol_table *table, const struct elf_file *file);
