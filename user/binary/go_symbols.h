#pragma once

#include "binary/symbol_table.h"

/*
 * Adds the functions in the table that Go 1.18 and later keep even in a stripped file. Sets
 * `lacks_go_names` if there is none whose addresses can be proved.
 */
int go_symbols_add(struct symbol_table *table, struct elf_file *file);
/* A function of the runtime that begins by setting the running goroutine, or NULL. */
const struct symbol *go_symbols_find_setter(const struct symbol_table *table);
