#include "explain/unwinder.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "base/idmap.h"
#include "explain/unwind_rules.h"

#define MAX_FRAMES 2048
#define MAX_CACHED_RULES 100000
#define UNKNOWN_CODE 0 /* the first place */

/* How to unwind from one address in a file, and the function that it is in. */
struct address_rules {
	uint32_t place;
	bool has_row, is_signal_frame;
	bool is_stub;
	bool is_signal_return; /* of a CPU whose unwind table does not restore the registers there
				*/
	struct unwind_row row;
};

struct unwinder {
	struct process_table *processes;
	VEC(struct place) places;
	VEC(struct address_rules) cached_rules;
	struct idmap place_at, rules_at;
};

struct walk {
	struct unwinder *unwinder;
	const struct code_map *map;
	struct frame_state state;
	struct unwound_stack *stack;
	bool is_in_clone, is_new_thread;
	bool stack_is_guessed; /* the stack pointer is only known to be no higher */
	uint64_t address_mask; /* leaves out the signature of a return address */
	bool is_at_call;       /* the program counter is a return address */
	size_t certain; /* frames that were found without a guess; 0 while that is all of them */
};

int unwinder_create(struct process_table *processes, struct unwinder **out)
{
	AUTO(unwinder) unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return fail_memory();
	unwinder->processes = processes;
	TRY(vec_cover(&unwinder->places, UNKNOWN_CODE));
	*out = TAKE(unwinder);
	return 0;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	vec_free(&unwinder->places);
	vec_free(&unwinder->cached_rules);
	idmap_deinit(&unwinder->place_at);
	idmap_deinit(&unwinder->rules_at);
	free(unwinder);
}

const struct place *unwinder_place(const struct unwinder *unwinder, uint32_t place)
{
	return &unwinder->places.items[place];
}

static const struct symbol *function_of(const struct module *module, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&module->symbols, address);
	char whole[1024];

	if (!symbol || !symbol_is_cold_part(symbol))
		return symbol;
	snprintf(whole, sizeof(whole), "%.*s", (int)(strstr(symbol->name, ".cold") - symbol->name),
		 symbol->name);
	return symbol_table_named(&module->symbols, whole) ?: symbol;
}

/* All of a file's code that has neither a name nor an unwind entry is one place, at 0. */
static int find_place(struct unwinder *unwinder, struct module *module, uint64_t address,
		      const struct unwind_range *range, uint32_t *index)
{
	const struct symbol *symbol = function_of(module, address);
	struct place place = { .module = module, .symbol = symbol };

	if (symbol)
		place.start = symbol->address;
	else if (range)
		place.start = range->range.start;
	if (idmap_find(&unwinder->place_at, module_place_key(module, place.start), index))
		return 0;
	*index = (uint32_t)unwinder->places.count;
	TRY(vec_push(&unwinder->places, place));
	return idmap_add(&unwinder->place_at, module_place_key(module, place.start), *index);
}

/* A caller is looked up by the last byte of its call, and the kernel's stub is no exception. */
static bool is_signal_return(struct module *module, uint64_t address)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(&module->file, address + address % 2, &available);

	return bytes && module->file.cpu->is_signal_return &&
	       module->file.cpu->is_signal_return(bytes, available);
}

static int find_rules(struct unwinder *unwinder, struct module *module, uint64_t address,
		      const struct address_rules **found)
{
	uint32_t index;

	if (!idmap_find(&unwinder->rules_at, module_place_key(module, address), &index)) {
		const struct eh_frame *table = &module->eh_frame;
		const struct unwind_range *range = eh_frame_find(table, address);
		struct address_rules rules = {
			.is_signal_frame =
				range && table->commons.items[range->common].is_signal_frame,
			.is_stub = elf_file_is_stub(&module->file, address),
			.is_signal_return = is_signal_return(module, address),
		};

		if (unwinder->cached_rules.count == MAX_CACHED_RULES) {
			idmap_deinit(&unwinder->rules_at);
			unwinder->cached_rules.count = 0;
		}
		rules.has_row = range && eh_frame_row(table, range, address, &rules.row);
		index = (uint32_t)unwinder->cached_rules.count;
		TRY(find_place(unwinder, module, address, range, &rules.place));
		TRY(vec_push(&unwinder->cached_rules, rules));
		TRY(idmap_add(&unwinder->rules_at, module_place_key(module, address), index));
	}
	*found = &unwinder->cached_rules.items[index];
	return 0;
}

static uint64_t *stack_pointer(struct walk *walk)
{
	return &walk->state.registers[native_cpu->dwarf_stack_pointer];
}

static uint64_t *program_counter(struct walk *walk)
{
	return &walk->state.registers[native_cpu->dwarf_program_counter];
}

/* The stack pointer after a return, from where the return address was stored. */
static uint64_t stack_after_return(uint64_t location)
{
	return location + (uint64_t)native_cpu->return_address_size;
}

static uint64_t *frame_pointer(struct walk *walk)
{
	return &walk->state.registers[native_cpu->dwarf_frame_pointer];
}

/* After a guess, a frame is found from where it keeps the frame pointer, which points there. */
static bool find_cfa(struct walk *walk, const struct unwind_row *row, uint64_t *cfa)
{
	const struct register_rule *saved = &row->registers[native_cpu->dwarf_frame_pointer];

	if (!walk->stack_is_guessed)
		return rules_find_cfa(row, &walk->state, cfa);
	walk->stack_is_guessed = false;
	*cfa = *frame_pointer(walk) - (uint64_t)saved->value;
	return saved->kind == RULE_SAVED_AT_CFA;
}

/* The step_ functions return whether there is a caller, and set the frame's address if they can. */
static bool step_by_table(struct walk *walk, const struct address_rules *rules,
			  struct unwound_frame *frame)
{
	uint64_t cfa;

	walk->stack->is_whole =
		rules->row.registers[native_cpu->dwarf_return_address].kind == RULE_UNDEFINED;
	if (!find_cfa(walk, &rules->row, &cfa) || cfa < *stack_pointer(walk))
		return false;
	frame->address = cfa - (uint64_t)native_cpu->return_address_size;
	if (!rules_restore(&rules->row, &walk->state, cfa))
		return false;
	*stack_pointer(walk) = cfa;
	return true;
}

/* The return address of an innermost function that has made no frame. */
static bool read_first_return(struct walk *walk, uint64_t *address)
{
	if (!cpu_has_link_register(native_cpu))
		return frame_state_read(&walk->state, *stack_pointer(walk), address);
	*address = walk->state.registers[native_cpu->dwarf_return_address] & walk->address_mask;
	return true;
}

/* Whether the innermost function has made no frame, so that the frame pointer is its caller's. */
static bool returns_from_top(struct walk *walk, const struct place *place, uint64_t *return_address)
{
	const struct code_region *region = read_first_return(walk, return_address)
						   ? code_map_region(walk->map, *return_address)
						   : NULL;
	struct instruction call;
	size_t available;
	uint64_t saved;

	if (!region || !place->module || region->module != place->module)
		return false;
	/* A link register keeps its value after the frame is made, until the first call. */
	if (cpu_has_link_register(native_cpu) &&
	    frame_state_read(&walk->state,
			     *frame_pointer(walk) + (uint64_t)native_cpu->return_address_offset,
			     &saved) &&
	    (saved & walk->address_mask) == *return_address)
		return false;

	uint64_t address =
		*return_address - region->bias - region->module->file.cpu->direct_call_size;
	const uint8_t *bytes = elf_file_bytes(&region->module->file, address, &available);

	if (!bytes)
		return false;
	region->module->file.cpu->decode(bytes, available, address, false, &call);
	return call.flow == FLOW_CALL && call.target == place->start;
}

/*
 * On arm64 the two saved words can be anywhere in the frame. Go's frame pointer is a word below its
 * stack pointer, and JIT compilers put the words at the top.
 */
static uint64_t frame_of_record(struct walk *walk, uint64_t record, bool is_go)
{
	uint64_t location = record + (uint64_t)native_cpu->return_address_offset;

	if (!cpu_has_link_register(native_cpu))
		return location;
	walk->stack_is_guessed = !is_go;
	return (is_go && *frame_pointer(walk) ? *frame_pointer(walk) : location) + sizeof(uint64_t);
}

static bool step_by_frame_pointer(struct walk *walk, const struct place *place,
				  struct unwound_frame *frame)
{
	uint64_t record = *frame_pointer(walk), *return_address = program_counter(walk);
	bool is_go = place->module && place->module->file.is_go;

	/* Go always keeps a frame pointer. In other code, following it is a guess. */
	if (!walk->certain && !is_go)
		walk->certain = walk->stack->frames.count;
	if (walk->is_at_call || !returns_from_top(walk, place, return_address)) {
		walk->stack->is_whole = is_go && !record;
		if (record + native_cpu->bytes_below_stack < *stack_pointer(walk) ||
		    !frame_state_read(&walk->state,
				      record + (uint64_t)native_cpu->return_address_offset,
				      return_address))
			return false;
		frame_state_read(&walk->state, record, frame_pointer(walk));
		if (*frame_pointer(walk) == record)
			return false;
		frame->address = frame_of_record(walk, record, is_go);
	}
	*stack_pointer(walk) = stack_after_return(frame->address);
	return true;
}

/* glibc ends its unwind entry before this system call, as the new thread has no caller. */
static bool step_out_of_clone(struct walk *walk, struct unwound_frame *frame)
{
	walk->stack->is_whole = walk->is_new_thread;
	if (walk->stack->is_whole || !read_first_return(walk, program_counter(walk)))
		return false;
	*stack_pointer(walk) = stack_after_return(frame->address);
	return true;
}

static bool step_out_of_signal(struct walk *walk)
{
	uint64_t saved = *stack_pointer(walk) + native_cpu->signal_registers_offset;

	for (int i = 0; i < UNWOUND_REGISTERS; i++)
		if (!frame_state_read(&walk->state,
				      saved + native_cpu->dwarf_registers[i] * sizeof(uint64_t),
				      &walk->state.registers[i]))
			return false;
	return true;
}

static bool step_to_caller(struct walk *walk, const struct address_rules *rules,
			   struct unwound_frame *frame)
{
	const struct place *place = unwinder_place(walk->unwinder, rules->place);

	if (rules->is_signal_return)
		return step_out_of_signal(walk);
	if (rules->has_row)
		return step_by_table(walk, rules, frame);
	/* Linkers give the PLT no unwind entry on arm64, where it leaves the link register alone.
	 */
	if (rules->is_stub && walk->state.link_is_live)
		return read_first_return(walk, program_counter(walk));
	if (walk->is_in_clone && walk->stack->frames.count == 1 && place->module &&
	    !place->module->file.is_go)
		return step_out_of_clone(walk, frame);
	return step_by_frame_pointer(walk, place, frame);
}

static int add_frame(struct walk *walk, uint64_t code, uint64_t address,
		     const struct address_rules **rules)
{
	static const struct address_rules no_rules = { .place = UNKNOWN_CODE };
	const struct code_region *region = code_map_region(walk->map, code);
	uint64_t bias = region ? region->bias : 0;

	*rules = &no_rules;
	if (region)
		TRY(find_rules(walk->unwinder, region->module, code - bias, rules));
	return vec_push(&walk->stack->frames,
			(struct unwound_frame){ (*rules)->place, address, code, bias });
}

/* Adds the frame that the registers are in. Returns 1 if it has a caller. */
static int step(struct walk *walk)
{
	struct unwound_stack *stack = walk->stack;
	const struct address_rules *rules;

	TRY(add_frame(walk, *program_counter(walk) - walk->is_at_call, *stack_pointer(walk),
		      &rules));

	walk->state.link_is_live = cpu_has_link_register(native_cpu) && !walk->is_at_call;

	bool has_caller = step_to_caller(walk, rules, vec_last(&stack->frames));

	walk->is_at_call = !rules->is_signal_frame && !rules->is_signal_return;
	*program_counter(walk) &= walk->address_mask;
	return has_caller && *program_counter(walk);
}

static bool is_in_trampoline(struct walk *walk)
{
	uint64_t trampoline = walk->state.uprobes->trampoline;

	return trampoline && *program_counter(walk) - trampoline < (uint64_t)getpagesize();
}

/* The thread is running a copy of a probed instruction, or is returning through a probe. */
static void leave_trampoline(struct walk *walk)
{
	const struct uprobe_changes *uprobes = walk->state.uprobes;
	uint64_t *address = program_counter(walk);

	if (*address - uprobes->trampoline >= native_cpu->uprobe_slot_size) {
		if (*address - uprobes->stepping_at <= native_cpu->uprobe_slot_size)
			*address += uprobes->stepped_address - uprobes->stepping_at;
		return;
	}
	/*
	 * The first slot is the one that probed calls return to. Pending returns below the stack
	 * pointer are stale, left by a longjmp.
	 */
	for (size_t i = 0; i < MIN(uprobes->return_count, MAX_PROBED_RETURNS); i++) {
		if (stack_after_return(uprobes->returns[i].location) >= *stack_pointer(walk)) {
			*address = uprobes->returns[i].address;
			*stack_pointer(walk) = stack_after_return(uprobes->returns[i].location);
			walk->is_at_call = true;
			return;
		}
	}
}

/* Any process's stack is near the top of the addresses that it gets without asking for more. */
static uint64_t user_address_mask(void)
{
	return cpu_has_link_register(native_cpu)
		       ? UINT64_MAX >> __builtin_clzl(getauxval(AT_RANDOM))
		       : UINT64_MAX;
}

int unwinder_run(struct unwinder *unwinder, pid_t pid, const struct stack_sample *sample,
		 struct unwound_stack *stack)
{
	uint64_t system_call = sample->registers[native_cpu->system_call_register];
	struct walk walk = { .unwinder = unwinder,
			     .is_in_clone = system_call == SYS_clone || system_call == SYS_clone3,
			     .is_new_thread = !sample->registers[native_cpu->result_register],
			     .address_mask = user_address_mask(),
			     .stack = stack,
			     .state.cpu = native_cpu,
			     .state.stack = cursor_over(sample->bytes, sample->size),
			     .state.uprobes = &sample->uprobes };
	int has_caller = true;

	stack->frames.count = 0;
	stack->is_whole = false;
	TRY(process_table_find_code(unwinder->processes, pid, sample, &walk.map));
	for (int i = 0; i < UNWOUND_REGISTERS; i++)
		walk.state.registers[i] = sample->registers[native_cpu->dwarf_registers[i]];
	walk.state.stack_start = *stack_pointer(&walk) - native_cpu->bytes_below_stack;
	if (is_in_trampoline(&walk))
		leave_trampoline(&walk);
	for (int steps = 0;
	     walk.map && has_caller && steps < MAX_FRAMES && !is_in_trampoline(&walk); steps++)
		TRY(has_caller = step(&walk));
	/* A guess that did not lead to the outermost frame was probably wrong. */
	if (!stack->is_whole && walk.certain)
		stack->frames.count = MIN(stack->frames.count, walk.certain);
	return 0;
}

int unwinder_add_goroutine(struct unwinder *unwinder, pid_t pid, const struct stack_sample *sample,
			   struct unwound_stack *stack)
{
	const struct runtime_stack *saved = sample_runtime_stack(sample);
	struct walk walk = { .unwinder = unwinder, .stack = stack };
	const struct address_rules *rules;

	TRY(process_table_find_code(unwinder->processes, pid, sample, &walk.map));
	stack->is_whole = walk.map && saved->is_whole;
	for (size_t i = 0; walk.map && i < saved->count; i++)
		if (saved->frames[i].code)
			TRY(add_frame(&walk, saved->frames[i].code - 1,
				      saved->frames[i].anchor ?: sample->goroutine.stack_end,
				      &rules));
	return 0;
}
