/* Walks and names CPython's frames in a process whose memory is the input, repeated without end. */
#include <assert.h>
#include <string.h>

#include "runtime/python.h"
#include "runtime/python_lines.h"
#include "runtime/walks.h"

#define OBJECT_TYPE 8

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static size_t read_input(void *context, uint64_t address, void *out, size_t size)
{
	const struct cursor *input = context;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)out)[i] = input->at[(address + i) % cursor_left(input)];
	return address ? size : 0;
}

static uint64_t type_of_member(const struct target_memory *memory, uint64_t pointer)
{
	return target_number(memory, target_number(memory, pointer, 8) + OBJECT_TYPE, 8);
}

/* The types are made to agree, or the fuzzer would seldom get past their checks. */
static void name_frame(struct runtime *runtime, const struct target_memory *memory,
		       const struct runtime_frame *frame)
{
	const struct python_version *version = runtime->python.version;
	struct code_name name;

	runtime->python.code_type = target_number(memory, frame->code + OBJECT_TYPE, 8);
	runtime->python.string_type = type_of_member(memory, frame->code + version->code_name);
	runtime->python.bytes_type = type_of_member(memory, frame->code + version->code_lines);
	if (python_language.name_frame(runtime, memory, frame, &name))
		assert(name.line >= 0 && strnlen(name.file, sizeof(name.file)) < sizeof(name.file));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor input = cursor_over(bytes, size);
	struct target_memory memory = { read_input, &input };
	struct runtime runtime = { .python.version = python_version_find(9 + size % 7) };
	struct python_layout *layout = &runtime.layout.python;
	struct runtime_stack stack;

	if (!size)
		return 0;
	*layout = runtime.python.version->layout;
	layout->first_interpreter = 8;
	walk_python_thread(&runtime.layout, &memory, target_number(&memory, 1, 8), &stack);
	assert(stack.count <= MAX_RUNTIME_FRAMES);
	for (uint32_t i = 0; i < MIN(stack.count, 4); i++)
		name_frame(&runtime, &memory, &stack.frames[i]);
	assert(python_line_at(runtime.python.version->minor, input, 1, (uint32_t)size) >= 0);
	walk_goroutine(&memory, 1, 8, &stack);
	assert(stack.count <= MAX_RUNTIME_FRAMES);
	return 0;
}
