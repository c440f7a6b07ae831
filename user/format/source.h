/* A trace's bytes, at any offset and in bounded memory, whether they come from a file, a pipe or
 * gzip. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

/* No reader asks for more at once, whatever a file claims. */
#define LARGEST_VIEW (16U << 20)

struct source {
	const char *name;
	FILE *stream; /* the caller's, or `unpacked` */
	FILE *unpacked;
	FILE *copy;	   /* of what has come from a stream that cannot seek */
	off_t origin;	   /* in the stream, or -1 if that cannot seek */
	uint64_t pulled;   /* bytes read from such a stream */
	bool is_read_once; /* so no copy is needed */
	bool was_cut_off;  /* its gzip data ends early */
	VEC(uint8_t) window;
	uint64_t window_offset;
	uint64_t end; /* once it has been met, so that a growing file is the same each time it is
			 read */
};

/* Unpacks gzip as it goes. */
int source_init(struct source *source, FILE *stream, const char *name);
void source_deinit(struct source *source);

int source_fetch(struct source *source, uint64_t offset, size_t size);

/* Fewer bytes than `size` come only at the end. They last until the next call. */
static inline int source_view(struct source *source, uint64_t offset, size_t size,
			      struct cursor *bytes)
{
	size = MIN(size, source->end - MIN(source->end, offset));
	if (size && (offset < source->window_offset ||
		     offset - source->window_offset + size > source->window.count))
		TRY(source_fetch(source, offset, size));

	size_t start = MIN(offset - source->window_offset, source->window.count);

	*bytes = cursor_over(source->window.items + start, MIN(size, source->window.count - start));
	return 0;
}

/* The same, with whatever follows and has been read already. */
int source_view_all_at_hand(struct source *source, uint64_t offset, size_t size,
			    struct cursor *bytes);
/* From now on the source is these bytes, unpacked if they are gzip. It takes the file over. */
int source_replace(struct source *source, FILE *temporary);
/* An empty file that goes when it is closed. */
int temporary_file(FILE **file);
int fail_temporary_file(void);

int fail_damaged(const struct source *source, uint64_t offset, const char *cause);
int fail_cut_in_header(const struct source *source);
