/* What is known of Go's runtime. Its table of functions is read by binary/go_symbols.c. */
#pragma once

#include "binary/module.h"

/* Where the pointer to the running goroutine is kept. False if the file's code does not show it. */
bool go_find_goroutine_pointer(struct module *module, struct thread_local *pointer);
/* Tells the probe at `address` where that pointer is. False if it is too far away to be encoded. */
bool go_mark_site(const struct thread_local *pointer, uint64_t address, struct probe_site *probe);
/* Whether the function is Go code, as against C that was linked into a Go program. */
bool go_runs_on_goroutine(const struct module *module, uint64_t address);

/* The function in which every goroutine ends, or NULL. */
const struct symbol *go_find_goroutine_exit(const struct module *module);
/* Whether a call to `address` leaves the goroutine for the scheduler's stack. */
bool go_switches_to_scheduler(const struct module *module, uint64_t address);

/* Go links its standard library into the program, so only a name tells the two apart. */
bool go_is_in_standard_library(const char *name);

/* From the first function of a Go package to the end of the last. Empty if the file is not Go. */
struct address_range go_code_range(const struct module *module);

/* Go 1.24 and later have a FIPS module, which hashes its code only under one of these settings. */
#define GO_FIPS_SETTINGS                                                                           \
	{                                                                                          \
		"fips140=on", "fips140=debug", "fips140=auto"                                      \
	}

bool go_has_fips_module(const struct elf_file *file);
/* Whether the build made this GODEBUG setting the default. */
bool go_was_built_with(const struct elf_file *file, const char *setting);
/* The bounds of the code that the module hashes. One that cannot be read is 0. */
int go_find_fips_code(struct elf_file *file, uint64_t *start, uint64_t *end);
