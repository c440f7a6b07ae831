/* Why a tree's call took its time, in a phrase. */
#pragma once

#include "analysis/trees.h"

struct reason {
	enum cause cause;
	unsigned percent;		     /* of the call's time */
	const struct trace_method *function; /* the program's own, in which most of that was */
	const struct trace_method *wait;     /* the longest, or NULL if all were short */
};

struct reason reason_find(const struct trace_catalog *catalog, const struct call_tree *tree);

/* Whether it is a frame of the C or C++ runtime, or of tracer itself, and so not where the user
 * should look. */
bool method_is_runtime(const struct trace_method *method);
/* The note that says that this sampled function was muted, or NULL. */
const struct trace_method *method_muted_note(const struct trace_catalog *catalog,
					     const struct trace_method *sampled);
