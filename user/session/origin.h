/* Where a trace comes from: the host, the program, and the package that would name its code. */
#pragma once

#include "process/image.h"
#include "trace/incidents.h"

#define ORIGIN_NAME_SIZE 64

struct origin {
	const struct image *image;	/* the target's, at the start */
	char program[ORIGIN_NAME_SIZE]; /* as its user knows it, which a file behind a link is not
					 */
	const struct module *looked_up; /* the last file whose package was sought */
	char package[ORIGIN_NAME_SIZE];
};

void origin_init(struct origin *origin, const struct image *image);
/* The host and the program alone. */
int origin_add_names(struct trace_catalog *catalog, const char *program);
int origin_add(struct origin *origin, const struct incidents *incidents,
	       struct trace_catalog *catalog);
