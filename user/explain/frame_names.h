/* Gives each place that the unwinder finds a label, and finds its function in the plan. */
#pragma once

#include "explain/merger.h"
#include "explain/unwinder.h"

struct place_name {
	bool is_known;
	uint32_t label, function;
	enum frame_owner owner;
};

struct frame_names {
	struct labels *labels;
	const struct selection *selection; /* NULL to show every frame */
	VEC(struct place_name) places;
};

void frame_names_deinit(struct frame_names *names);
/* Sets the frame's function and its label, which is 0 if the frame is not to be shown. */
int frame_names_find(struct frame_names *names, const struct unwinder *unwinder, uint32_t place,
		     struct seen_frame *frame);
