/* Every function to trace and every probe to place. Making one touches no kernel feature. */
#pragma once

#include "binary/demangle.h"
#include "plan/selection.h"
#include "plan/skip.h"
#include "probe_site.h"

enum exits {
	EXITS_AUTO,
	EXITS_URETPROBE,
	EXITS_INSTRUCTION,
};

struct plan_options {
	const struct selection *selection;
	enum exits exits;
	bool only_slow_calls; /* so a function that cannot be slow needs no probe */
	bool is_before_start; /* the program has yet to run. Later rounds always assume so */
	bool starts_empty;    /* functions are only added one by one */
};

struct planned_function {
	struct module *module;
	const struct symbol *symbol; /* NULL if it has no name */
	struct address_range range;
	const struct span *span;     /* if it is no function, but that */
	uint64_t trigger_ns;	     /* or 0 */
	struct prototype *prototype; /* owned; NULL unless its arguments are kept */
	bool is_allocator;
	struct allocation_size allocation;
	enum skip skip;
	bool is_selected; /* else it is here because a selected function ends by jumping to it */
	bool is_kept;	  /* never to be muted */
	bool is_optional; /* needs no probes if it is brief */
	bool is_brief;
	uint32_t first_site, site_count; /* no sites, no probes */
};

struct planned_site {
	uint64_t address; /* in the function's file */
	struct probe_site probe;
	uint64_t semaphore; /* a marker's, or 0 */
};

struct planned_file {
	struct module *module; /* held */
	bool is_complete;      /* else only some of its functions were planned, one by one */
};

struct plan {
	struct image *image; /* the target's, at the start */
	struct planner *planner;
	pthread_mutex_t lock; /* one thread adds to the plan, and others hold this to read it */
	VEC(struct planned_file) files;
	VEC(struct planned_function) functions;
	VEC(struct planned_site) sites;
	struct left_out left_out;
	/* How many functions are wholly planned. Other threads read only those, under the lock. */
	size_t settled;
	bool spares_self_reads; /* some code has no probes, as the program would read them */
};

int plan_create(struct image *image, const struct plan_options *options, struct plan **plan);
void plan_destroy(struct plan *plan);
DEFINE_CLEANUP(plan)

struct plan_size {
	size_t functions, sites;
};

/* Quick, and seldom too small. */
struct plan_size plan_guess_size(const struct image *image);
/* How many functions the selection chooses in the files that `plan`, if any, has yet to cover. */
int plan_count_chosen(const struct plan *plan, const struct selection *selection,
		      const struct image *image, size_t *count);
/* Adds room for code that turns up later. */
struct plan_size plan_room_for(struct plan_size size);
/* From here on nothing moves, so other threads may read. */
int plan_reserve(struct plan *plan, struct plan_size room);
/* Adds the modules of `view` that are new. Once the room has run out, that is an error. */
int plan_extend(struct plan *plan, const struct image *view);
/* Has the file count as planned, with no more functions than it has now. */
int plan_leave_out(struct plan *plan, struct module *module);
bool plan_covers(const struct plan *plan, const struct module *module);
/*
 * Plans the function that starts at `at`, with what it jumps to, and nothing else of its file.
 * `*function` is NO_FUNCTION if none starts there. It may be skipped, as any function may.
 */
int plan_add_function(struct plan *plan, const struct image *view, struct code_location at,
		      uint32_t *function);

/* The function that starts there, or NO_FUNCTION. Other threads hold the lock. */
uint32_t plan_find_function(const struct plan *plan, const struct module *module, uint64_t address);
void plan_skip_function(struct plan *plan, uint32_t function, enum skip skip);
bool plan_uses_return_probes(const struct plan *plan);
/* Whether the return probes that it has, if any, are safe in this process. */
bool plan_return_probes_suit(const struct plan *plan, const struct image *view);
size_t plan_traced_count(const struct plan *plan);
void planned_function_name(const struct planned_function *function, struct function_name *name);

static inline bool planned_function_is_traced(const struct planned_function *function)
{
	return function->is_selected && function->site_count;
}
