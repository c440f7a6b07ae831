#include "binary/inlines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/error.h"

#define MAX_NESTING 128
#define MAX_RANGES_IN_UNIT (1U << 20)

void inlines_deinit(struct inlines *inlines)
{
	vec_for_each(unit, &inlines->units)
		vec_free(&unit->list);
	vec_free(&inlines->units);
	idmap_deinit(&inlines->unit_at);
}

static int add_ranges(struct unit_functions *functions, Dwarf_Die *function, size_t *ranges_left)
{
	Dwarf_Addr base, start, end;

	/* The linker gives the address 0 to a function that it has left out. */
	for (ptrdiff_t at = 0;
	     *ranges_left && (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;
	     --*ranges_left)
		if (start && end > start)
			TRY(vec_push(&functions->list,
				     (struct function_range){ { start, end - start }, *function }));
	return 0;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type;
}

static int add_functions(struct unit_functions *functions, Dwarf_Die *parent, int nesting,
			 size_t *ranges_left)
{
	Dwarf_Die child;

	if (nesting == MAX_NESTING || dwarf_child(parent, &child) != 0)
		return 0;
	do {
		if (dwarf_tag(&child) == DW_TAG_subprogram)
			TRY(add_ranges(functions, &child, ranges_left));
		if (may_hold_functions(dwarf_tag(&child)))
			TRY(add_functions(functions, &child, nesting + 1, ranges_left));
	} while (dwarf_siblingof(&child, &child) == 0);
	return 0;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct function_range *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start);
}

/* dwarf_getscopes() reads the whole unit for each address, and Rust's units are megabytes. */
static int index_unit(struct inlines *inlines, Dwarf_Die *unit, struct unit_functions **found)
{
	uint32_t index = (uint32_t)inlines->units.count;
	size_t ranges_left = MAX_RANGES_IN_UNIT;
	bool is_known = idmap_find(&inlines->unit_at, dwarf_dieoffset(unit), &index);

	TRY(vec_cover(&inlines->units, index));
	*found = &inlines->units.items[index];
	if (is_known)
		return 0;
	TRY(add_functions(*found, unit, 0, &ranges_left));
	vec_sort(&(*found)->list, compare_ranges);
	return idmap_add(&inlines->unit_at, dwarf_dieoffset(unit), index);
}

/* Moves `scope` to the block or inlined call in it that has the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope) != 0)
		return false;
	do {
		int tag = dwarf_tag(scope);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(scope, address) == 1)
			return true;
	} while (dwarf_siblingof(scope, scope) == 0);
	return false;
}

static const char *symbol_of(Dwarf_Die *call)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	const char *name = NULL;
	Dwarf_Attribute attribute;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !name; i++)
		name = dwarf_formstring(dwarf_attr_integrate(call, names[i], &attribute));
	return name;
}

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), number) == 0 &&
	       *number <= INT_MAX;
}

static void set_call_site(struct source_frame *caller, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;
	Dwarf_Word file, line;

	if (read_number(call, DW_AT_call_file, &file) &&
	    read_number(call, DW_AT_call_line, &line) &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0) {
		caller->file = dwarf_filesrc(files, file, NULL, NULL);
		caller->line = (int)line;
	}
}

/* Returns whether the last frame is the innermost, so that the line table speaks of it. */
static bool add_calls(Dwarf_Die *unit, Dwarf_Die scope, uint64_t address,
		      struct source_frames *frames)
{
	for (int nesting = 0; enter_scope(&scope, address); nesting++) {
		Dwarf_Word first_line;

		if (nesting == MAX_NESTING)
			return false;
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		set_call_site(&frames->items[frames->count - 1], unit, &scope);

		const char *symbol = symbol_of(&scope);

		if (!symbol || frames->count == MAX_SOURCE_FRAMES)
			return false;
		frames->items[frames->count++] =
			(struct source_frame){ .symbol = symbol,
					       .first_line = read_number(&scope, DW_AT_decl_line,
									 &first_line)
								     ? (int)first_line
								     : 0 };
	}
	return true;
}

int inlines_find(struct inlines *inlines, Dwarf_Die *unit, uint64_t address,
		 struct source_frames *frames)
{
	struct unit_functions *functions;

	TRY(index_unit(inlines, unit, &functions));

	size_t after = vec_partition(&functions->list, each, each->range.start <= address);

	frames->items[0] = (struct source_frame){ 0 };
	frames->count = 1;
	if (after && range_contains(functions->list.items[after - 1].range, address) &&
	    !add_calls(unit, functions->list.items[after - 1].function, address, frames))
		return 0;

	struct source_frame *innermost = &frames->items[frames->count - 1];
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);

	if (row && dwarf_lineno(row, &innermost->line) == 0)
		innermost->file = dwarf_linesrc(row, NULL, NULL);
	return 0;
}
