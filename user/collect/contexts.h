/* The global strings of --context: finds them in each program, and tells BPF where they are. */
#pragma once

#include "kernel/programs.h"
#include "process/image.h"

struct context_symbols {
	const char *names[MAX_CONTEXTS];
	size_t count;
};

struct contexts;

int contexts_create(const struct context_symbols *symbols, struct programs *programs,
		    struct binary_cache *cache, struct contexts **contexts);
void contexts_destroy(struct contexts *contexts);

/* Whether one of the image's files has a variable of that name. */
bool context_exists(const struct image *image, const char *name);
/* Has BPF read them in the program that the process runs now. */
int contexts_admit(struct contexts *contexts, pid_t pid);

#define CONTEXT_TEXT_SIZE (MAX_CONTEXTS * (CONTEXT_BYTES + 8))

/* Joins those that were not empty at the sample. */
int contexts_read(struct contexts *contexts, const struct thread_slot *slot,
		  const struct stack_sample *sample, char text[CONTEXT_TEXT_SIZE]);
