/* A trace as one HTML file that needs nothing else. viewer/trace.js reads what this writes. */
#pragma once

#include "analysis/difference.h"
#include "format/convert.h"
#include "trace/filter.h"

#define DEFAULT_CALLS_IN_PAGE 1000000

/* An earlier trace to compare with. */
struct page_baseline {
	const char *title;
	struct conversion trace;
	const struct difference *difference;
};

struct page_options {
	const char *title;		      /* escaped, as the selection is */
	const char *selection;		      /* the options that chose part of the trace, or "" */
	uint64_t max_calls;		      /* in the timeline; more are thinned */
	const struct filter_options *filter;  /* that chooses among the incidents, or NULL */
	const struct page_baseline *baseline; /* or NULL */
};

int page_write(struct conversion *conversion, const struct page_options *options);
