/* Names the frames of code that no file has as machine code: an interpreter's, and a JIT's. */
#pragma once

#include "collect/jit_maps.h"
#include "explain/frame_names.h"
#include "trace/warnings.h"

struct script_names {
	struct labels *labels;
	const struct selection *selection; /* NULL to show every frame */
	struct warnings *warnings;
	struct jit_maps maps;
	struct idmap index_of_code;
	VEC(struct seen_frame) frames;
};

/* The process that a frame is of. */
struct script_host {
	pid_t pid;
	const struct runtime *runtime; /* or NULL */
	const struct stack_sample *sample;
};

void script_names_deinit(struct script_names *names);

/* As with frame_names_find(), a frame that is not to be shown gets the label 0. */
int script_names_find_interpreted(struct script_names *names, const struct script_host *host,
				  const struct runtime_frame *frame, struct seen_frame *found);
/* Returns whether the process's map has that address. */
int script_names_find_generated(struct script_names *names, const struct script_host *host,
				uint64_t address, struct seen_frame *found);
/* Warns, once, that the host's language needs a map to name its functions. */
void script_names_advise_map(struct script_names *names, const struct script_host *host);
/* Stands for a collection that has no native frame with a name. */
int script_names_find_collection(struct script_names *names, const struct script_host *host,
				 struct seen_frame *found);
