/*
 * Turns a sample into the stack that the program's author would know. Inlined calls and a script's
 * frames take their places among the native ones, and those of the runtime that lead to a script
 * are left out.
 */
#pragma once

#include "explain/script_names.h"
#include "process/suspects.h"

struct stack_reader;

struct stack_reader_config {
	struct labels *labels;
	const struct selection *selection; /* NULL to show every frame */
	struct process_table *processes;
	struct warnings *warnings;
};

int stack_reader_create(const struct stack_reader_config *config, struct stack_reader **reader);
void stack_reader_destroy(struct stack_reader *reader);

/* Sets the observation's frames, and whether they are all. */
int stack_reader_read(struct stack_reader *reader, const struct script_host *host,
		      struct observation *observation);
/* The executable's own functions on the stack that was read last, unless it runs a script. */
void stack_reader_list_suspects(const struct stack_reader *reader, struct suspect_stack *suspects);
