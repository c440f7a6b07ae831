/* CPython's structures, as each release lays them out. */
#pragma once

#include "runtime/runtimes.h"

struct python_version {
	unsigned minor;
	struct python_layout layout; /* its addresses count from _PyRuntime */
	/* In a code object. Up to 3.10, a frame has an index and not a pointer to its instruction.
	 */
	unsigned code_name, code_lines, code_first_line, code_instructions;
	unsigned ascii_size, compact_size; /* of a string, up to its characters */
	/* From 3.13, where _PyRuntime states two offsets that a patch release may change. */
	unsigned states_collector, states_collecting;
};

/* NULL for a release whose layout is not known. */
const struct python_version *python_version_find(unsigned minor);
