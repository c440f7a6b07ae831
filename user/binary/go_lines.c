#include "binary/go_lines.h"

#include <string.h>

#include "base/cursor.h"
#include "base/error.h"

/* Offsets of the 4-byte fields in the runtime's _func. */
#define RECORD_FILES 20
#define RECORD_LINES 24
#define RECORD_TABLE_COUNT 28
#define RECORD_UNIT 32
#define record_size(go) ((go)->is_before_1_20 ? 40U : 44U)

/* The record is followed by offsets of tables by address, and then of other data. */
#define TABLE_OF_INLINED_CALLS 2
#define DATA_OF_INLINED_CALLS 3
#define ABSENT UINT32_MAX

/* The word of moduledata that locates that data has moved between releases. */
#define FIRST_DATA_WORD 38
#define CHECKED_TREES 64

struct function {
	struct elf_file *file;
	const struct go_table *go;
	uint64_t start, end, record;
};

struct inlined_call {
	uint64_t name, call_site;
	int first_line;
};

static uint32_t field(const struct function *function, uint64_t offset)
{
	return (uint32_t)elf_file_number(function->file, function->record + offset, 4);
}

static struct function function_at(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	return (struct function){ file, go, go_table_start(file, go, index),
				  go_table_start(file, go, index + 1),
				  go_table_record(file, go, index) };
}

static bool find_function(struct elf_file *file, const struct go_table *go, uint64_t address,
			  struct function *found)
{
	uint64_t low = 0;

	for (uint64_t high = go->count; high - low > 1;) {
		uint64_t middle = low + (high - low) / 2;

		if (go_table_start(file, go, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	*found = function_at(file, go, low);
	return found->record && address >= found->start && address < found->end;
}

/* A table is pairs of changes, to the value and to the address up to which it holds. -1 for none.
 */
static int32_t value_at(const struct function *function, uint32_t table, uint64_t address)
{
	size_t available = 0;
	const uint8_t *bytes =
		table ? elf_file_bytes(function->file, function->go->pc_values + table, &available)
		      : NULL;
	struct cursor changes = cursor_over(bytes, bytes ? available : 0);
	uint32_t value = UINT32_MAX;

	for (uint64_t end = function->start; end <= address;) {
		uint32_t zigzag = (uint32_t)cursor_leb(&changes, false);
		uint64_t length = (uint32_t)cursor_leb(&changes, false);

		if (changes.overrun || (!zigzag && end != function->start))
			return -1;
		value += zigzag >> 1 ^ (0 - (zigzag & 1));
		end += length * function->go->instruction_unit;
	}
	return (int32_t)value;
}

static uint32_t tree_offset(const struct function *function)
{
	uint64_t size = record_size(function->go), tables = field(function, RECORD_TABLE_COUNT);
	uint64_t data_count = elf_file_number(function->file, function->record + size - 1, 1);

	return tables > TABLE_OF_INLINED_CALLS && data_count > DATA_OF_INLINED_CALLS
		       ? field(function, size + 4 * (tables + DATA_OF_INLINED_CALLS))
		       : ABSENT;
}

static int32_t inlined_call_at(const struct function *function, uint64_t address)
{
	if (tree_offset(function) == ABSENT)
		return -1;
	return value_at(function,
			field(function, record_size(function->go) + 4 * TABLE_OF_INLINED_CALLS),
			address);
}

static struct inlined_call read_call(const struct function *function, uint64_t data, uint64_t index)
{
	bool is_old = function->go->is_before_1_20;
	uint64_t at = data + tree_offset(function) + index * (is_old ? 20 : 16);
	struct elf_file *file = function->file;

	return (struct inlined_call){
		.name = function->go->names + elf_file_number(file, at + (is_old ? 12 : 4), 4),
		.call_site = function->start + elf_file_number(file, at + (is_old ? 16 : 8), 4),
		.first_line = is_old ? 0 : (int)(elf_file_number(file, at + 12, 4) & INT32_MAX),
	};
}

/* A tree's first call is made by the function itself, and has a whole name. */
static bool has_tree_in(const struct function *function, uint64_t data)
{
	struct inlined_call call = read_call(function, data, 0);

	return call.name > function->go->names && call.name < function->go->units &&
	       !elf_file_number(function->file, call.name - 1, 1) &&
	       call.call_site < function->end && inlined_call_at(function, call.call_site) < 0;
}

static bool has_trees(struct elf_file *file, const struct go_table *go, uint64_t data)
{
	size_t checked = 0, available = 0;

	elf_file_bytes(file, go->functions, &available);
	for (uint64_t i = 0; i < MIN(go->count, available / 8) && checked < CHECKED_TREES; i++) {
		struct function function = function_at(file, go, i);

		if (!function.record || tree_offset(&function) == ABSENT)
			continue;
		if (!has_tree_in(&function, data))
			return false;
		checked++;
	}
	return checked;
}

static int read_table(struct go_lines *lines, struct elf_file *file)
{
	CLEANUP(pointers_deinit) struct pointers pointers = { 0 };

	lines->is_read = true;
	TRY(pointers_init(&pointers, file));
	lines->has_table = go_table_find(&pointers, &lines->table);
	for (size_t i = FIRST_DATA_WORD;
	     lines->has_table && i < GO_MODULE_WORDS && !lines->function_data; i++)
		if (has_trees(file, &lines->table, lines->table.module[i]))
			lines->function_data = lines->table.module[i];
	return 0;
}

static struct source_frame position_at(const struct function *function, uint64_t address)
{
	const struct go_table *go = function->go;
	int32_t number = value_at(function, field(function, RECORD_FILES), address),
		line = value_at(function, field(function, RECORD_LINES), address);
	uint64_t entry =
		go->units + 4 * ((uint64_t)field(function, RECORD_UNIT) + (uint32_t)number);
	uint64_t name = number < 0 ? ABSENT : elf_file_number(function->file, entry, 4);

	return (struct source_frame){
		.file = name == ABSENT ? NULL : go_table_string(function->file, go->files + name),
		.line = MAX(line, 0)
	};
}

/* Innermost first. False if the calls do not lead out to the function itself. */
static bool list_frames(const struct function *function, uint64_t data, uint64_t address,
			struct source_frames *frames)
{
	while (frames->count < MAX_SOURCE_FRAMES) {
		struct source_frame *frame = &frames->items[frames->count++];
		int32_t index = inlined_call_at(function, address);

		*frame = position_at(function, address);
		if (index < 0)
			return true;

		struct inlined_call call = read_call(function, data, (uint32_t)index);

		frame->symbol = data ? go_table_string(function->file, call.name) : NULL;
		frame->first_line = call.first_line;
		address = call.call_site;
		if (!frame->symbol)
			return false;
	}
	return false;
}

int go_lines_find(struct go_lines *lines, struct elf_file *file, uint64_t address,
		  struct source_frames *frames)
{
	struct source_frames inside_out = { .count = 0 };
	struct function function;

	frames->count = 0;
	if (!lines->is_read)
		TRY(read_table(lines, file));
	if (lines->has_table && find_function(file, &lines->table, address, &function) &&
	    list_frames(&function, lines->function_data, address, &inside_out))
		while (inside_out.count)
			frames->items[frames->count++] = inside_out.items[--inside_out.count];
	return 0;
}
