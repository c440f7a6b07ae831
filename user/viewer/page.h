/* A trace as one HTML file that needs nothing else. viewer/trace.js reads what this writes. */
#pragma once

#include "format/convert.h"

#define DEFAULT_CALLS_IN_PAGE 1000000

struct page_options {
	const char *title;     /* escaped, as the selection is */
	const char *selection; /* the options that chose part of the trace, or "" */
	uint64_t max_calls;    /* in the timeline; more are thinned */
};

int page_write(struct conversion *conversion, const struct page_options *options);
