#include "plan/remapped_code.h"

#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "binary/pointers.h"
#include "plan/tail_callees.h"

/* Both lists are searched often, and a real file has only a handful of entries. */
#define MAX_CALLEES 32
#define MAX_RANGES 16
#define MAX_FUNCTION_SIZE (64U << 10)

enum memory_call {
	CALL_OTHER,
	CALL_MMAP,
	CALL_MREMAP,
	CALL_MPROTECT,
	CALL_MADVISE,
	CALL_KINDS
};

/* The address of a memory call: the function itself, its PLT stub or its import slot. */
struct callee {
	uint64_t address;
	enum memory_call call;
};

struct search {
	struct module *module;
	const struct cpu *cpu;
	struct callee callees[MAX_CALLEES];
	size_t callee_count;
	struct address_ranges *found;
	struct pointers pointers; /* read when first needed */
};

static void search_deinit(struct search *search)
{
	pointers_deinit(&search->pointers);
}

/* What one function asks of the kernel. */
struct requests {
	bool moves_over_mapping, makes_code, wants_huge_pages;
};

static enum memory_call call_named(const char *name)
{
	static const char *const names[] = { [CALL_MMAP] = "mmap",
					     [CALL_MREMAP] = "mremap",
					     [CALL_MPROTECT] = "mprotect",
					     [CALL_MADVISE] = "madvise" };

	for (enum memory_call call = CALL_MMAP; call < CALL_KINDS; call++)
		if (strcmp(name, names[call]) == 0)
			return call;
	return strcmp(name, "mmap64") == 0 ? CALL_MMAP : CALL_OTHER;
}

static enum memory_call call_at(const struct search *search, uint64_t address)
{
	for (size_t i = 0; i < search->callee_count; i++)
		if (search->callees[i].address == address)
			return search->callees[i].call;
	return CALL_OTHER;
}

static void add_callee(struct search *search, uint64_t address, enum memory_call call)
{
	if (call && address && search->callee_count < MAX_CALLEES)
		search->callees[search->callee_count++] = (struct callee){ address, call };
}

static void find_callees(struct search *search)
{
	struct module *module = search->module;

	vec_for_each(import, &module->symbols.imports)
		add_callee(search, import->slot, call_named(import->name));
	vec_for_each(stubs, &module->file.stub_sections)
		for (uint64_t at = stubs->start;
		     search->callee_count && range_contains(*stubs, at) &&
		     elf_file_is_code(&module->file, at);
		     at += module->file.cpu->stub_alignment)
			add_callee(search, at, call_at(search, slot_of_stub(module, at)));
	vec_for_each(symbol, &module->symbols.symbols)
		if (symbol->name[0] == 'm')
			add_callee(search, symbol->address, call_named(symbol->name));
}

static bool has_bits(struct value value, uint64_t bits)
{
	return value.kind == VALUE_NUMBER && (value.number & bits) == bits;
}

static int add_range(struct search *search, struct address_range range)
{
	if (search->found->list.count == MAX_RANGES) {
		search->found->list.count = 0;
		range = ALL_ADDRESSES;
	}
	return vec_push(&search->found->list, range);
}

/* Position-independent code loads the address of a global function from the GOT. */
static int follow_pointer(struct search *search, struct value *value)
{
	struct module *module = search->module;
	const char *name = symbol_table_import(&module->symbols, value->number);
	const struct symbol *own = name ? symbol_table_export(&module->symbols, name) : NULL;

	if (!search->pointers.file)
		TRY(pointers_init(&search->pointers, &module->file));

	uint64_t address = own ? own->address : pointers_read(&search->pointers, value->number);

	*value = value_of(address ? value->kind : VALUE_UNKNOWN, address);
	return 0;
}

/* A mapping is placed at `start`. That matters if it is the file's own code. */
static int note_replaced(struct search *search, struct value start, struct value size)
{
	const struct elf_file *file = &search->module->file;

	if (start.is_loaded)
		TRY(follow_pointer(search, &start));
	if (start.kind == VALUE_UNKNOWN || !elf_file_is_code(file, start.number) ||
	    (start.kind == VALUE_NUMBER && !file->is_fixed_address))
		return 0;
	if (start.kind == VALUE_NEAR_ADDRESS || size.kind != VALUE_NUMBER)
		return add_range(search, ALL_ADDRESSES);
	return add_range(search,
			 (struct address_range){ start.number,
						 roundup(size.number, (uint64_t)getpagesize()) });
}

static int note_call(struct search *search, enum memory_call call, const struct value *registers,
		     struct requests *requests)
{
	struct value arguments[KNOWN_ARGUMENTS];

	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i] = registers[search->cpu->argument_registers[i]];
	if (call == CALL_MMAP || call == CALL_MPROTECT)
		requests->makes_code |= has_bits(arguments[2], PROT_EXEC);
	if (call == CALL_MADVISE)
		requests->wants_huge_pages |= has_bits(arguments[2], MADV_HUGEPAGE);
	if (call == CALL_MMAP)
		requests->wants_huge_pages |= has_bits(arguments[3], MAP_HUGETLB);
	if (call == CALL_MMAP && has_bits(arguments[3], MAP_FIXED))
		return note_replaced(search, arguments[0], arguments[1]);
	if (call != CALL_MREMAP || !has_bits(arguments[3], MREMAP_FIXED))
		return 0;
	requests->moves_over_mapping = true;
	return note_replaced(search, arguments[4], arguments[2]);
}

/* The function that a call or jump goes to, or the slot that has its address. 0 if not known. */
static uint64_t destination(const struct instruction *instruction, const struct value *registers)
{
	const struct jump_operand *jump = &instruction->jump;

	if (instruction->flags & JUMP_IS_COMPUTABLE && !jump->in_memory &&
	    jump->base != NO_REGISTER)
		return registers[jump->base].kind == VALUE_ADDRESS ? registers[jump->base].number
								   : 0;
	return instruction->target ?: instruction->reference;
}

/* Reads straight through, which is enough to see the constants that a call is given. */
static int search_function(struct search *search, const uint8_t *bytes, struct address_range range)
{
	struct value registers[MAX_REGISTERS] = { 0 };
	struct requests requests = { 0 };
	struct instruction instruction;

	for (size_t at = 0; at < range.size; at += instruction.length) {
		search->cpu->decode(bytes + at, range.size - at, range.start + at, false,
				    &instruction);
		if (instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP ||
		    instruction.flow == FLOW_INDIRECT_JUMP)
			TRY(note_call(search, call_at(search, destination(&instruction, registers)),
				      registers, &requests));
		search->cpu->track_values(bytes + at, range.size - at, range.start + at, registers);
	}
	/*
	 * Most such functions find their code at run time, so the range cannot be read from here.
	 */
	if (requests.moves_over_mapping && requests.makes_code && requests.wants_huge_pages)
		return add_range(search, ALL_ADDRESSES);
	return 0;
}

/* Only the functions with such a call are decoded, and each once. */
static int search_segment(struct search *search, const struct segment *segment)
{
	size_t size, searched = 0;
	const uint8_t *bytes = elf_file_bytes(&search->module->file, segment->address, &size);
	uint64_t target = 0;

	for (size_t at = 0; at < size; at++) {
		at += search->cpu->skip_to_call(bytes + at, size - at, segment->address + at,
						&target);
		if (at == size || !call_at(search, target))
			continue;

		struct address_range range = function_around(search->module, segment->address + at);
		uint64_t start = range.start - segment->address;

		if (start < searched || start > at ||
		    range.size > MIN(size - start, MAX_FUNCTION_SIZE))
			continue;
		TRY(search_function(search, bytes + start, range));
		searched = start + range.size;
	}
	return 0;
}

/* Intel's iodlr, in C and in C++. */
static bool has_iodlr(const struct symbol_table *table)
{
	return symbol_table_named(table, "MapStaticCodeToLargePages") ||
	       symbol_table_named(table, "_ZN9largepage25MapStaticCodeToLargePagesEv");
}

bool remapped_code_is_everywhere(const struct image *image, const struct invocation *invocation)
{
	for (size_t i = 1; i < image->modules.count; i++) {
		const struct module *library = image->modules.items[i];

		if (symbol_table_export(&library->symbols, "MapStaticCodeToLargePages") ||
		    (module_matches(library, "libhugetlbfs") &&
		     invocation_may_match(invocation, "HUGETLB_ELFMAP=[^ ]*R")))
			return true;
	}
	return false;
}

int remapped_code_find(struct module *module, const struct invocation *invocation,
		       struct address_ranges *found)
{
	CLEANUP(search_deinit)
	struct search search = { .module = module, .cpu = module->file.cpu, .found = found };

	if (symbol_table_export(&module->symbols, "_ZN4node25MapStaticCodeToLargePagesEv"))
		return invocation_may_match(invocation, "--use[-_]largepages[= ]+\"?(on|silent)")
			       ? add_range(&search, ALL_ADDRESSES)
			       : 0;
	if (has_iodlr(&module->symbols))
		return add_range(&search, ALL_ADDRESSES);
	find_callees(&search);
	vec_for_each(segment, &module->file.segments)
		if (segment->is_code && search.callee_count)
			TRY(search_segment(&search, segment));
	return 0;
}
