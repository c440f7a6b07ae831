/* Which functions the user asked for. */
#pragma once

#include "symbols/image.h"

struct globs {
	VEC(const char *) list;
};

struct selection {
	struct globs functions, excluded, modules, kept;
	bool may_match_later; /* so matching nothing at the start is no error */
};

struct selected_function {
	struct module *module;
	const struct symbol
		*symbol; /* among aliases, the one that matched; NULL if it has no name */
	struct address_range range;
	bool is_named; /* by -f or --keep, not just by default */
	bool is_kept;
};

struct selected_functions {
	VEC(struct selected_function) list;
	size_t nameless_left_out;
};

void selection_deinit(struct selection *selection);

/* Looks in the modules that are not planned yet. With `must_match`, a pattern that matches nothing
 * is an error that suggests near names. */
int selection_apply(const struct selection *selection, const struct image *image, bool must_match,
		    struct selected_functions *selected);
