/* The numbers are offsetof() in each release's headers, for a 64-bit build with the GIL. */
#include "runtime/python.h"

#define BEFORE_3_11                                                                                \
	.first_interpreter = 32, .gil = 352, .interpreter_threads = 8,                             \
	.interpreter_collecting = 816, .thread_id = 176, .thread_frame = 24, .frame_previous = 24, \
	.frame_code = 32, .code_file = 104
#define CODE_BEFORE_3_11                                                                           \
	.code_name = 112, .code_lines = 120, .code_first_line = 40, .ascii_size = 48,              \
	.compact_size = 72

#define FROM_3_12                                                                                  \
	.entry = PYTHON_ENTRY_SHIM, .frame_previous = 8, .frame_instruction = 56, .code_file = 112
#define CODE_FROM_3_12                                                                             \
	.code_name = 128, .code_lines = 136, .code_first_line = 68, .ascii_size = 40,              \
	.compact_size = 56

#define FROM_3_13 FROM_3_12, .interpreter_gil = 16, .thread_frame = 72

static const struct python_version versions[] = {
	{ 9,
	  { BEFORE_3_11, .entry = PYTHON_ENTRY_UNMARKED, .frame_size = 108,
	    .frame_instruction = 104 },
	  CODE_BEFORE_3_11 },
	{ 10,
	  { BEFORE_3_11, .entry = PYTHON_ENTRY_EACH, .frame_size = 100, .frame_instruction = 96,
	    .thread_call = 48, .call_previous = 8 },
	  CODE_BEFORE_3_11 },
	{ 11,
	  { .entry = PYTHON_ENTRY_FLAGGED,
	    .first_interpreter = 40,
	    .gil = 360,
	    .interpreter_threads = 16,
	    .interpreter_collecting = 848,
	    .thread_id = 152,
	    .thread_call = 56,
	    .call_frame = 8,
	    .call_previous = 16,
	    .frame_size = 72,
	    .frame_previous = 48,
	    .frame_code = 32,
	    .frame_instruction = 56,
	    .frame_entry = 68,
	    .code_file = 112 },
	  .code_name = 128,
	  .code_lines = 136,
	  .code_first_line = 72,
	  .code_instructions = 184,
	  .ascii_size = 48,
	  .compact_size = 72 },
	{ 12,
	  { FROM_3_12, .first_interpreter = 40, .interpreter_threads = 72, .interpreter_gil = 384,
	    .interpreter_collecting = 312, .thread_id = 136, .thread_call = 56, .frame_size = 72,
	    .frame_entry = 70 },
	  CODE_FROM_3_12,
	  .code_instructions = 192 },
	{ 13,
	  { FROM_3_13, .thread_id = 152, .frame_size = 72, .frame_entry = 70 },
	  CODE_FROM_3_12,
	  .code_instructions = 200,
	  .states_collector = 80,
	  .states_collecting = 576 },
	{ 14,
	  { FROM_3_13, .thread_id = 152, .frame_size = 80, .frame_entry = 74 },
	  CODE_FROM_3_12,
	  .code_instructions = 208,
	  .states_collector = 88,
	  .states_collecting = 656 },
	{ 15,
	  { FROM_3_13, .thread_id = 176, .frame_size = 80, .frame_entry = 74 },
	  CODE_FROM_3_12,
	  .code_instructions = 208,
	  .states_collector = 88,
	  .states_collecting = 760 },
};

const struct python_version *python_version_find(unsigned minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].minor == minor)
			return &versions[i];
	return NULL;
}
