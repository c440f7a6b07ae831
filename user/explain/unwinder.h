/* Turns a sample's registers and stack bytes into frames, by .eh_frame or else frame pointers. */
#pragma once

#include "process/table.h"

struct unwinder;

/* A function, as far as it is known. Its pointers last only until the next stack is unwound. */
struct place {
	struct module *module;	     /* NULL for code that is in no file, as a JIT's */
	const struct symbol *symbol; /* NULL if it has no name */
	uint64_t start;
};

struct unwound_frame {
	uint32_t place;	  /* an index for unwinder_place() */
	uint64_t address; /* where its return address is */
	uint64_t code;	  /* an address in the instruction that it is at */
	uint64_t bias;	  /* of its file */
};

struct unwound_stack {
	VEC(struct unwound_frame) frames; /* innermost first */
	bool is_whole;
};

int unwinder_create(struct process_table *processes, struct unwinder **unwinder);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_CLEANUP(unwinder)

/* Reuses the stack's memory. */
int unwinder_run(struct unwinder *unwinder, pid_t pid, const struct stack_sample *sample,
		 struct unwound_stack *stack);
/* Goes on with the goroutine's frames, for a sample whose thread has left that stack. */
int unwinder_add_goroutine(struct unwinder *unwinder, pid_t pid, const struct stack_sample *sample,
			   struct unwound_stack *stack);
const struct place *unwinder_place(const struct unwinder *unwinder, uint32_t place);
