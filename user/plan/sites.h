/* Chooses the instructions at which one function is probed. */
#pragma once

#include "plan/flow_graph.h"

enum return_probes {
	RETURN_PROBES_NEVER,
	RETURN_PROBES_ON_LEAVES, /* the process is known to be safe for them */
	RETURN_PROBES_VOUCHED,	 /* the user says that the whole program is */
};

struct site_rules {
	enum return_probes return_probes;
	bool reads_arguments; /* so nothing may run before the entry site */
	bool reads_result;    /* so nothing may run after an exit site */
	bool avoid_calls;     /* an emulated call may not update a hardware shadow stack */
};

struct chosen_site {
	uint64_t address;
	uint64_t tail_target; /* where a direct tail call goes, or 0 */
	uint64_t tail_slot;   /* the pointer that an indirect one goes through, or 0 */
	struct probe_site probe;
};

struct site_choice {
	enum skip skip;
	bool is_brief;		       /* no call, loop or system call, so it cannot take long */
	VEC(struct chosen_site) sites; /* the entry is first */
};

/* Reuses the choice's memory. */
int sites_choose(const struct flow_graph *graph, const struct site_rules *rules,
		 struct site_choice *choice);
