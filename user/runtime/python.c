/* Recognises CPython, and names its frames from their code objects. */
#include "runtime/python.h"

#include <iconv.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "runtime/python_lines.h"
#include "runtime/walks.h"
#include "trace/vocabulary.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define RELEASE_CANDIDATE 0xc /* in a version number; layouts change until then */

/* In the table with which _PyRuntime begins from 3.13 on. */
#define STATES_FREE_THREADING 16
#define STATES_FIRST_INTERPRETER 40
#define STATES_NEXT_INTERPRETER 64
#define STATES_THREADS 72

#define OBJECT_TYPE 8
#define OBJECT_LENGTH 16
#define BYTES_DATA 32
#define STRING_STATE 32
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
#define MAX_CHARACTERS 512
#define MAX_LINE_TABLE (1U << 20)

static bool is_in(struct module *module)
{
	return symbol_table_export(&module->symbols, EVALUATOR);
}

/* As sys.hexversion, or 0. Before 3.11, only the file's name tells. */
static uint64_t find_version(const struct runtime *runtime, const struct target_memory *memory)
{
	struct address_range number = runtime_variable(runtime, "Py_Version");
	const char *name = strstr(runtime->module->file.soname ?: runtime->module->name, "python");
	char *end;

	if (number.size)
		return target_number(memory, number.start, 4);
	if (!name)
		return 0;

	uint64_t major = strtoul(name + strlen("python"), &end, 10);

	return *end == '.' ? major << 24 | strtoul(end + 1, NULL, 10) % 256 << 16 | 0xf0 : 0;
}

static void read_stated_offsets(struct runtime *runtime, const struct target_memory *memory,
				uint64_t table)
{
	const struct python_version *version = runtime->python.version;
	struct python_layout *layout = &runtime->layout.python;

	layout->first_interpreter = target_number(memory, table + STATES_FIRST_INTERPRETER, 4);
	layout->interpreter_next = (__u32)target_number(memory, table + STATES_NEXT_INTERPRETER, 4);
	layout->interpreter_threads = (__u32)target_number(memory, table + STATES_THREADS, 4);
	layout->interpreter_collecting =
		(__u32)(target_number(memory, table + version->states_collector, 4) +
			target_number(memory, table + version->states_collecting, 4));
}

static void set_layout(struct runtime *runtime, const struct target_memory *memory,
		       struct address_range state)
{
	struct python_layout *layout = &runtime->layout.python;

	/* The only futexes in _PyRuntime are the GIL's. */
	runtime->layout = (struct runtime_layout){ .kind = RUNTIME_PYTHON,
						   .lock_start = state.start,
						   .lock_size = state.size,
						   .python = runtime->python.version->layout };
	if (runtime->python.version->states_collector)
		read_stated_offsets(runtime, memory, state.start);
	layout->first_interpreter += state.start;
	layout->gil += layout->gil ? state.start : 0;
	runtime->python.code_type = runtime_variable(runtime, "PyCode_Type").start;
	runtime->python.string_type = runtime_variable(runtime, "PyUnicode_Type").start;
	runtime->python.bytes_type = runtime_variable(runtime, "PyBytes_Type").start;
}

static int open_python(struct runtime *runtime, const struct target_memory *memory)
{
	uint64_t number = find_version(runtime, memory);
	unsigned major = (unsigned)(number >> 24), minor = number >> 16 & 0xff;
	struct address_range state = runtime_variable(runtime, "_PyRuntime");
	const struct python_version *version = major == 3 ? python_version_find(minor) : NULL;
	const char *build =
		!version || !state.size				 ? ""
		: (number >> 4 & 0xf) < RELEASE_CANDIDATE	 ? "a preview of "
		: runtime_variable(runtime, "_Py_RefTotal").size ? "a debug build of "
		: version->states_collector &&
				target_number(memory, state.start + STATES_FREE_THREADING, 8)
			? "free-threaded "
			: NULL;

	runtime->python.version = version;
	if (!build)
		set_layout(runtime, memory, state);
	else if (number)
		snprintf(runtime->problem, sizeof(runtime->problem),
			 "only native frames are shown, as tracer does not know the layout of "
			 "%sPython %u.%u",
			 build, major, minor);
	else
		snprintf(
			runtime->problem, sizeof(runtime->problem),
			"only native frames are shown, as tracer cannot tell which Python is in %s",
			runtime->module->name);
	return 0;
}

static bool has_type(const struct target_memory *memory, uint64_t object, uint64_t type)
{
	return type && target_number(memory, object + OBJECT_TYPE, 8) == type;
}

/* What cannot be converted, or does not fit, ends the text. */
static void convert_text(const char *encoding, char *bytes, size_t size, char *out, size_t room)
{
	iconv_t converter = iconv_open("UTF-8", encoding);

	room--;
	if ((intptr_t)converter != -1) {
		iconv(converter, &bytes, &size, &out, &room);
		iconv_close(converter);
	}
	*out = '\0';
}

static bool read_string(const struct runtime *runtime, const struct target_memory *memory,
			uint64_t string, char *out, size_t room)
{
	static const char *const encodings[8] = {
		[1] = "ISO-8859-1", [2] = "UCS-2LE", [4] = "UCS-4LE"
	};
	const struct python_version *version = runtime->python.version;
	uint64_t state = target_number(memory, string + STRING_STATE, 1), width = state >> 2 & 7;
	uint64_t length = target_number(memory, string + OBJECT_LENGTH, 8);
	size_t size = MIN(length, MAX_CHARACTERS) * width;
	bool is_ascii = state & STRING_IS_ASCII;
	char bytes[4 * MAX_CHARACTERS];

	if (!has_type(memory, string, runtime->python.string_type) ||
	    !(state & STRING_IS_COMPACT) || !encodings[width] ||
	    memory->read(memory->context,
			 string + (is_ascii ? version->ascii_size : version->compact_size), bytes,
			 size) != size)
		return false;
	convert_text(is_ascii ? "ASCII" : encodings[width], bytes, size, out, room);
	return true;
}

/* In bytes, and negative if the frame has yet to begin. */
static int32_t instruction_offset(const struct python_version *version,
				  const struct runtime_frame *frame)
{
	if (version->code_instructions)
		return (int32_t)(frame->instruction - (uint32_t)frame->code -
				 version->code_instructions);
	return (int32_t)(frame->instruction * (version->minor == 9 ? 1 : 2));
}

static int find_line(const struct runtime *runtime, const struct target_memory *memory,
		     const struct runtime_frame *frame, int first_line)
{
	const struct python_version *version = runtime->python.version;
	uint64_t table = target_number(memory, frame->code + version->code_lines, 8);
	uint64_t size = target_number(memory, table + OBJECT_LENGTH, 8);
	int32_t offset = instruction_offset(version, frame);

	if (offset < 0)
		return first_line;
	if (!has_type(memory, table, runtime->python.bytes_type) || size > MAX_LINE_TABLE)
		return 0;

	AUTO_FREE uint8_t *bytes = malloc(size + 1);

	if (!bytes || memory->read(memory->context, table + BYTES_DATA, bytes, size) != size)
		return 0;
	return python_line_at(version->minor, cursor_over(bytes, size), first_line,
			      (uint32_t)offset);
}

/* The interpreter makes a few code objects of its own, which begin on no line. */
static enum code_origin origin_of(const struct code_name *name)
{
	if (!name->first_line)
		return CODE_RUNTIME;
	return strstr(name->file, "/lib/python") || strstr(name->file, "/lib64/python") ||
			       strstr(name->file, "-packages/") ||
			       text_starts_with(name->file, "<frozen ")
		       ? CODE_LIBRARY
		       : CODE_PROGRAM;
}

static bool name_frame(const struct runtime *runtime, const struct target_memory *memory,
		       const struct runtime_frame *frame, struct code_name *name)
{
	const struct python_version *version = runtime->python.version;
	__u64 pointers[3];

	*name = (struct code_name){ .function.signature = "()" };
	if (!has_type(memory, frame->code, runtime->python.code_type) ||
	    memory->read(memory->context, frame->code + version->layout.code_file, pointers,
			 sizeof(pointers)) != sizeof(pointers) ||
	    walk_python_tag(pointers) != frame->tag ||
	    !read_string(runtime, memory, pointers[0], name->file, sizeof(name->file)) ||
	    !read_string(runtime, memory,
			 target_number(memory, frame->code + version->code_name, 8),
			 name->function.name, sizeof(name->function.name)))
		return false;
	name->first_line =
		(int)(target_number(memory, frame->code + version->code_first_line, 4) & INT_MAX);
	name->line = find_line(runtime, memory, frame, name->first_line);
	name->origin = origin_of(name);
	return true;
}

const struct language python_language = {
	.name = "Python",
	.is_in = is_in,
	.open = open_python,
	.name_frame = name_frame,
	.evaluator = EVALUATOR,
	.lock_name = LOCK_GIL,
	.traits = (const struct function_traits[]){ { "BaseEventLoop._run_once", TRAIT_EVENT_LOOP },
						    { NULL, 0 } },
};
