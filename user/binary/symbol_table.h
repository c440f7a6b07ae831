/* The functions that a file defines, from .symtab and .dynsym, and the symbols that it imports. */
#pragma once

#include "binary/elf_file.h"

struct symbol {
	uint64_t address, size;
	const char *name;
	bool is_exported;
	bool is_local;
	bool is_resolver;     /* an ifunc: the code here only picks an implementation */
	uint16_t old_version; /* the index of its version, unless that is the default one */
};

struct import {
	uint64_t slot; /* where the loader stores the symbol's address */
	const char *name;
};

/* Where the loader stores what an ifunc of this file picked, for the file's own calls. */
struct ifunc_slot {
	uint64_t resolver, slot;
};

struct symbol_table {
	VEC(struct symbol) symbols; /* by address; among aliases the plainest name is first */
	VEC(const struct symbol *) exports; /* by name */
	VEC(struct import) imports;	    /* by slot */
	VEC(struct ifunc_slot) ifunc_slots; /* by resolver */
	VEC(uint64_t) relocated_code;	    /* where the loader writes into code */
	VEC(struct symbol) labels;	    /* named places in code that are not functions */
	VEC(char *) made_names;
	bool lacks_go_names; /* it is stripped Go whose own table was not found */
};

int symbol_table_init(struct symbol_table *table, struct elf_file *file);
void symbol_table_deinit(struct symbol_table *table);

/* Adds those of `debug`, which may be NULL, or else Go's own table. It moves the symbols. */
int symbol_table_add_stripped(struct symbol_table *table, struct elf_file *file, Elf *debug);

/* The function that contains `address`, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
/* How many symbols, from `first` on, share its address. */
size_t symbol_table_aliases(const struct symbol_table *table, const struct symbol *first);
/* Exported or not. It looks at every symbol. */
const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name);
const struct symbol *symbol_table_export(const struct symbol_table *table, const char *name);
const char *symbol_table_import(const struct symbol_table *table, uint64_t slot);
/* 0 if the file does not call that ifunc itself. */
uint64_t symbol_table_ifunc_slot(const struct symbol_table *table, uint64_t resolver);

/* Whether this is a rarely run part that the compiler split off, as in "parse.cold". */
bool symbol_is_cold_part(const struct symbol *symbol);
