/* Names the frames of code that is in a file: each function, and those inlined into it. */
#pragma once

#include "explain/merger.h"
#include "explain/unwinder.h"
#include "runtime/runtimes.h"

#define GENERATED_CODE "[generated]"

struct named_place {
	bool is_known;
	struct seen_frame frame;
};

struct frame_run {
	uint32_t first, count;
};

struct frame_names {
	struct labels *labels;
	const struct selection *selection; /* NULL to show every frame */
	VEC(struct named_place) places;
	/* For each instruction that was seen, a run of frames. */
	struct idmap run_at;
	VEC(struct frame_run) runs;
	VEC(struct seen_frame) frames;
};

void frame_names_deinit(struct frame_names *names);
/*
 * The function, and then the calls that were inlined at that instruction. A frame that is not to be
 * shown has the label 0. They last until the next call.
 */
int frame_names_find(struct frame_names *names, const struct unwinder *unwinder,
		     const struct unwound_frame *frame, const struct seen_frame **found,
		     size_t *count);

enum frame_owner frame_owner_of(enum code_origin origin);
