/* What the steps of making a plan share. Only they include this. */
#pragma once

#include "base/idmap.h"
#include "plan/patches.h"
#include "plan/plan.h"
#include "plan/sites.h"
#include "plan/spans.h"

/* Each round plans some new modules, and leaves the functions of earlier rounds as they are. */
struct planner {
	struct plan *plan;
	struct plan_options options;
	const struct image *image;
	struct module_list new_modules;	     /* of this round */
	uint32_t first_function, first_site; /* of this round */
	struct plan_size room;		     /* zero until it is fixed */
	bool is_full;
	struct site_rules rules;
	struct idmap function_at;
	struct idmap cold_parts;
	struct patches patches;
	struct span_sites span_sites; /* of this round */
};

int planner_check_room(struct planner *planner);
int planner_push_function(struct planner *planner, struct planned_function function);
int planner_push_site(struct planner *planner, uint64_t address, struct probe_site probe);
/* Pushes a function that can be found by its address. */
int planner_add_function(struct planner *planner, struct planned_function function);
/* Adds the function there if it is new. `index` is left alone unless a function starts there. */
int planner_find_function(struct planner *planner, struct code_location at, uint32_t *index);
