#include "explain/stack_reader.h"

#include <string.h>

enum frame_role {
	FRAME_NATIVE,
	FRAME_OF_RUNTIME, /* of an interpreter or a virtual machine */
	FRAME_OF_SCRIPT,
};

struct read_frame {
	struct seen_frame seen;
	enum frame_role role;
	uint32_t place; /* of a function that has machine code in a file, or 0 */
};

struct stack_reader {
	struct unwinder *unwinder;
	struct frame_names names;
	struct script_names scripts;
	struct unwound_stack stack;
	VEC(struct read_frame) frames; /* outermost first */
	size_t script_depth;	       /* how many of them reach to the innermost of a script */
	size_t nameless_depth;	       /* and to the innermost of a script that no map names */
};

/* One sample, as it is being read. */
struct reading {
	struct stack_reader *reader;
	const struct script_host *host;
	const struct language *language;  /* or NULL */
	const struct runtime_stack *kept; /* an interpreter's frames, or NULL */
	size_t kept_left;		  /* that have yet to be placed */
};

int stack_reader_create(const struct stack_reader_config *config, struct stack_reader **out)
{
	struct stack_reader *reader = *out = calloc(1, sizeof(*reader));

	if (!reader)
		return fail_memory();
	reader->names =
		(struct frame_names){ .labels = config->labels, .selection = config->selection };
	reader->scripts = (struct script_names){ .labels = config->labels,
						 .selection = config->selection,
						 .warnings = config->warnings };
	return unwinder_create(config->processes, &reader->unwinder);
}

void stack_reader_destroy(struct stack_reader *reader)
{
	if (!reader)
		return;
	vec_free(&reader->frames);
	vec_free(&reader->stack.frames);
	script_names_deinit(&reader->scripts);
	frame_names_deinit(&reader->names);
	unwinder_destroy(reader->unwinder);
	free(reader);
}

static int add(struct stack_reader *reader, struct read_frame frame, uint64_t address)
{
	frame.seen.address = (int64_t)address;
	TRY(vec_push(&reader->frames, frame));
	if (frame.role == FRAME_OF_SCRIPT)
		reader->script_depth = reader->frames.count;
	return 0;
}

/* A run of generated code that has no name, or the same stub's, is one frame. */
static int add_generated(struct stack_reader *reader, struct seen_frame seen, uint64_t address)
{
	enum frame_role role = seen.owner == OWNER_RUNTIME ? FRAME_OF_RUNTIME : FRAME_OF_SCRIPT;

	if (role == FRAME_OF_RUNTIME && reader->frames.count &&
	    vec_last(&reader->frames)->seen.label == seen.label)
		return 0;
	return add(reader, (struct read_frame){ .seen = seen, .role = role }, address);
}

/* An inlined call has no frame of its own, so it is put just inside that of its function. */
static int add_native(struct reading *reading, const struct unwound_frame *frame)
{
	struct stack_reader *reader = reading->reader;
	const struct module *module = unwinder_place(reader->unwinder, frame->place)->module;
	bool runs_scripts = reading->language && module == reading->host->runtime->module &&
			    (reading->language->name_frame || reading->language->name_generated);
	const struct seen_frame *seen;
	size_t count;

	TRY(frame_names_find(&reader->names, reader->unwinder, frame, &seen, &count));
	if (!module)
		return add_generated(reader, *seen, frame->address);
	for (size_t i = 0; i < count; i++)
		TRY(add(reader,
			(struct read_frame){ seen[i],
					     runs_scripts ? FRAME_OF_RUNTIME : FRAME_NATIVE,
					     i ? 0 : frame->place },
			frame->address - (i > 0)));
	return 0;
}

static bool is_evaluator(const struct reading *reading, const struct unwound_frame *frame)
{
	const struct symbol *symbol =
		unwinder_place(reading->reader->unwinder, frame->place)->symbol;

	return symbol && reading->language->evaluator &&
	       strcmp(symbol->name, reading->language->evaluator) == 0;
}

static int add_unwound(struct reading *reading, const struct unwound_frame *frame)
{
	struct stack_reader *reader = reading->reader;
	const struct place *place = unwinder_place(reader->unwinder, frame->place);
	bool has_jit = reading->language && reading->language->name_generated;
	bool is_interpreted = has_jit && is_evaluator(reading, frame);
	/* V8's map also names the built-in code of a stripped file. */
	bool may_be_generated =
		!place->module || (!place->start && has_jit && !reading->language->map_is_snapshot);
	bool is_outermost = frame == vec_last(&reader->stack.frames);
	struct seen_frame seen;
	int is_named = may_be_generated
			       ? script_names_find_generated(&reader->scripts, reading->host,
							     frame->code, &seen)
			       : false;

	TRY(is_named);
	if (is_named)
		return add_generated(reader, seen, frame->address);
	/* Unwinding that went wrong ends at an address that is not code. */
	if (!place->module && is_outermost && !reader->stack.is_whole &&
	    reader->stack.frames.count > 1)
		return 0;
	TRY(add_native(reading, frame));
	if (is_interpreted)
		script_names_advise_map(&reader->scripts, reading->host);
	if (is_interpreted || (has_jit && !place->module))
		reader->nameless_depth = reader->frames.count;
	return 0;
}

static int add_next_kept(struct reading *reading, uint64_t address)
{
	struct read_frame frame = { .role = FRAME_OF_SCRIPT };

	TRY(script_names_find_interpreted(&reading->reader->scripts, reading->host,
					  &reading->kept->frames[--reading->kept_left],
					  &frame.seen));
	return add(reading->reader, frame, address);
}

/* Adds the interpreter's frames that run in native frames above `limit`. */
static int add_kept_above(struct reading *reading, uint64_t limit, uint64_t address)
{
	while (reading->kept_left &&
	       (reading->kept->frames[reading->kept_left - 1].anchor ?: UINT64_MAX) > limit)
		TRY(add_next_kept(reading, address));
	return 0;
}

/* Without anchors, each frame has a native call of its own, and they are paired from the inside. */
static int add_kept_by_order(struct reading *reading, size_t evaluators_inside, uint64_t address)
{
	while (reading->kept_left > evaluators_inside)
		TRY(add_next_kept(reading, address));
	return 0;
}

static int add_interpreted_stack(struct reading *reading)
{
	const struct unwound_stack *stack = &reading->reader->stack;
	bool has_anchors = reading->host->runtime->layout.python.entry != PYTHON_ENTRY_UNMARKED;
	size_t evaluators = 0;

	vec_for_each(frame, &stack->frames)
		evaluators += is_evaluator(reading, frame);
	for (size_t i = stack->frames.count; i-- > 0;) {
		const struct unwound_frame *frame = &stack->frames.items[i];
		bool evaluates = is_evaluator(reading, frame);

		TRY(add_unwound(reading, frame));
		evaluators -= evaluates;
		if (evaluates && !has_anchors)
			TRY(add_kept_by_order(reading, evaluators, frame->address - 1));
		else if (has_anchors && (evaluates || !evaluators))
			TRY(add_kept_above(reading, i ? frame[-1].address : 0, frame->address - 1));
	}
	return add_kept_by_order(reading, 0,
				 stack->frames.count ? stack->frames.items->address - 1 : 0);
}

/* It goes after the script's innermost frame, unless a finaliser is running. */
static int add_collection(struct reading *reading)
{
	struct stack_reader *reader = reading->reader;
	struct read_frame frame = { .role = FRAME_OF_RUNTIME };
	size_t at = reader->script_depth;

	TRY(script_names_find_collection(&reader->scripts, reading->host, &frame.seen));
	TRY(add(reader, frame, (uint64_t)reader->frames.items[at - 1].seen.address));
	frame = *vec_last(&reader->frames);
	memmove(reader->frames.items + at + 1, reader->frames.items + at,
		(reader->frames.count - 1 - at) * sizeof(frame));
	reader->frames.items[at] = frame;
	return 0;
}

/* A goroutine's stack moves, so probes count from its end. Frames on a thread's stack come below.
 */
static void move_to_goroutine(struct unwound_stack *stack, uint64_t stack_end, size_t foreign)
{
	uint64_t address = GOROUTINE_STACK_END;

	for (size_t i = stack->frames.count; i-- > 0;) {
		struct unwound_frame *frame = &stack->frames.items[i];

		address = frame->address =
			i < foreign ? address - sizeof(uint64_t)
				    : frame->address + GOROUTINE_STACK_END - stack_end;
	}
}

static int unwind(struct stack_reader *reader, const struct script_host *host)
{
	const struct stack_sample *sample = host->sample;
	size_t foreign = 0;

	reader->stack.frames.count = 0;
	reader->stack.is_whole = false;
	if (!sample->wait.is_polled)
		TRY(unwinder_run(reader->unwinder, host->pid, sample, &reader->stack));
	if (!sample->goroutine.address)
		return 0;
	if (sample->runtime_size) {
		foreign = reader->stack.frames.count;
		TRY(unwinder_add_goroutine(reader->unwinder, host->pid, sample, &reader->stack));
	}
	move_to_goroutine(&reader->stack, sample->goroutine.stack_end, foreign);
	return 0;
}

/* A script is what its author can change, so its frames count as more the program's than any. */
static int choose_frames(const struct stack_reader *reader, struct observation *observation)
{
	bool seeks_callee = reader->nameless_depth && !reader->script_depth;
	uint8_t traits = 0;

	observation->frames.count = 0;
	for (size_t i = 0; i < reader->frames.count; i++) {
		const struct read_frame *frame = &reader->frames.items[i];
		struct seen_frame seen = frame->seen;
		bool leads_to_script = frame->role == FRAME_OF_RUNTIME &&
				       i < reader->script_depth && seen.function == NO_FUNCTION;
		bool adds_nothing = (seen.traits & TRAIT_IS_MANY && observation->frames.count &&
				     vec_last(&observation->frames)->label == seen.label) ||
				    (seen.traits & TRAIT_IS_STUB && i + 1 < reader->frames.count &&
				     seen.function == NO_FUNCTION);

		if (frame->role == FRAME_OF_RUNTIME &&
		    (reader->script_depth || traits & TRAIT_COLLECTS))
			seen.owner = OWNER_RUNTIME;
		else if (frame->role == FRAME_NATIVE && reader->script_depth)
			seen.owner = MAX(seen.owner, OWNER_MAIN);
		seen.traits = traits |= seen.traits;
		if (!seen.label || leads_to_script || adds_nothing)
			continue;
		/* What a nameless script called says more of it than what called the script. */
		if (seeks_callee && i >= reader->nameless_depth) {
			seen.owner = OWNER_PROGRAM;
			seeks_callee = false;
		}
		TRY(vec_push(&observation->frames, seen));
	}
	return 0;
}

int stack_reader_read(struct stack_reader *reader, const struct script_host *host,
		      struct observation *observation)
{
	struct reading reading = { .reader = reader,
				   .host = host,
				   .language = host->runtime ? host->runtime->language : NULL };

	reader->frames.count = reader->script_depth = reader->nameless_depth = 0;
	TRY(unwind(reader, host));
	observation->is_whole = reader->stack.is_whole;
	if (!reading.language || !reading.language->name_frame || !host->sample->runtime_size) {
		for (size_t i = reader->stack.frames.count; i-- > 0;)
			TRY(add_unwound(&reading, &reader->stack.frames.items[i]));
		return choose_frames(reader, observation);
	}
	reading.kept = sample_runtime_stack(host->sample);
	reading.kept_left = MIN(reading.kept->count, MAX_RUNTIME_FRAMES);
	observation->is_whole &= reading.kept->is_whole;
	TRY(add_interpreted_stack(&reading));
	if (reading.kept->is_collecting && reader->script_depth)
		TRY(add_collection(&reading));
	return choose_frames(reader, observation);
}

void stack_reader_list_suspects(const struct stack_reader *reader, struct suspect_stack *suspects)
{
	const struct module *executable = NULL;

	vec_for_each(frame, &reader->frames) {
		const struct place *place = unwinder_place(reader->unwinder, frame->place);

		if (reader->script_depth || suspects->count == MAX_SUSPECT_DEPTH)
			return;
		if (frame->seen.owner > OWNER_PROGRAM_UNNAMED || !place->start ||
		    !*place->module->started_as || (executable && place->module != executable))
			continue;
		executable = place->module;
		suspects->module_serial = executable->serial;
		suspects->functions[suspects->count++] =
			(struct suspect){ place->start, frame->seen.label };
	}
}
