/* Computes a caller's registers from a row of the unwind table and a copy of the stack. */
#pragma once

#include "binary/cfa_program.h"
#include "stack_sample.h"

struct frame_state {
	const struct cpu *cpu;
	uint64_t registers[UNWOUND_REGISTERS];
	bool link_is_live;    /* the frame was interrupted, so its link register is as it left it */
	uint64_t stack_start; /* the address of the copy */
	struct cursor stack;
	const struct uprobe_changes *uprobes; /* or NULL */
};

/* Gives a return address as it was before a return probe replaced it. */
bool frame_state_read(const struct frame_state *state, uint64_t address, uint64_t *word);
bool rules_find_cfa(const struct unwind_row *row, struct frame_state *state, uint64_t *cfa);
/* Fails if the return address cannot be had. The stack pointer is left to the caller. */
bool rules_restore(const struct unwind_row *row, struct frame_state *state, uint64_t cfa);
