/* Finds the markers at which the spans that the user named begin and end. */
#pragma once

#include "binary/markers.h"
#include "plan/selection.h"

struct span_site {
	struct module *module;
	const struct span *span;
	struct marker marker;
	bool begins;
	enum probing probing;
};

/* Those of one span in one file are together. */
struct span_sites {
	VEC(struct span_site) list;
};

/* Looks in the modules that are not planned yet. With `must_match`, a span that is nowhere is an
 * error. */
int spans_find(const struct selection *selection, const struct module_list *modules,
	       bool must_match, struct span_sites *sites);
