/* What the source says of one address: its function, and the calls that were inlined there. */
#pragma once

#include <stddef.h>

#define MAX_SOURCE_FRAMES 64

struct source_frame {
	const char *symbol; /* mangled if the language does that; NULL for the first frame */
	const char *file;   /* or NULL */
	int line;	    /* that is being run, or 0 */
	int first_line;	    /* of an inlined function, or 0 */
};

/* Outermost first: the function that has the address, and then each that was inlined. */
struct source_frames {
	struct source_frame items[MAX_SOURCE_FRAMES];
	size_t count; /* 0 if nothing is known */
};
