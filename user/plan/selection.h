/* Which functions the user asked for. */
#pragma once

#include "process/image.h"

struct globs {
	VEC(const char *) list;
};

#define SPAN_TEXT_SIZE 128

struct span {
	char name[SPAN_TEXT_SIZE], begin[SPAN_TEXT_SIZE], end[SPAN_TEXT_SIZE];
};

struct selection {
	struct globs functions, excluded, modules, kept;
	struct globs with_arguments;
	struct globs triggers;	     /* it owns these */
	VEC(uint64_t) trigger_times; /* one for each */
	VEC(struct span) spans;
	bool counts_allocations;
	bool leaves_out_runtimes;	 /* those of runtime_owns(), unless they are named */
	bool leaves_out_large_libraries; /* of the system, on the same terms */
	bool takes_only_named;		 /* by --args or --keep, though there is no -f */
	bool may_match_later;		 /* so matching nothing at the start is no error */
};

struct selected_function {
	struct module *module;
	const struct symbol
		*symbol; /* among aliases, the one that matched; NULL if it has no name */
	struct address_range range;
	bool is_named; /* by -f or --keep, not just by default */
	bool is_kept;
	bool keeps_arguments;
	uint64_t trigger_ns; /* or 0 */
};

/* Functions that the default choice passes over. */
struct left_out {
	size_t nameless;     /* in large libraries */
	size_t only_sampled; /* in runtimes and in the system's large libraries */
};

struct selected_functions {
	VEC(struct selected_function) list;
	struct left_out left_out;
};

void selection_deinit(struct selection *selection);

/* Looks in `modules`, which are among the image's. With `must_match`, a pattern that matches
 * nothing is an error that suggests near names. */
int selection_apply(const struct selection *selection, const struct image *image,
		    const struct module_list *modules, bool must_match,
		    struct selected_functions *selected);

/* Whether a sampled function is shown. Any file's are, unless -m says which. */
bool selection_shows(const struct selection *selection, const struct module *module,
		     const struct symbol *symbol);
/* The same for one that has no symbol: it was inlined, or is in a script. */
bool selection_shows_name(const struct selection *selection, const struct module *module,
			  const char *name);
/* Fails if a pattern for that matches nothing. */
int selection_check_shown(const struct selection *selection, const struct image *image);
