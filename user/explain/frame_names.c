#include "explain/frame_names.h"

#include <string.h>

#include "base/error.h"
#include "base/lock.h"

#define MAX_CACHED_FRAMES 200000

void frame_names_deinit(struct frame_names *names)
{
	vec_free(&names->places);
	vec_free(&names->runs);
	vec_free(&names->frames);
	idmap_deinit(&names->run_at);
}

static int make_label(struct labels *labels, const struct place *place,
		      const struct planned_function *planned, uint32_t *label)
{
	struct module *module = place->module;
	struct function_name name = { .name = "unknown code", .signature = "()" };
	struct method_text text = { module ? module->name : GENERATED_CODE, name.name,
				    name.signature, NULL, 0 };

	if (module && place->start) {
		struct planned_function unplanned = { .module = module,
						      .symbol = place->symbol,
						      .range.start = place->start };

		planned_function_name(planned ?: &unplanned, &name);
		text.source = module_find_source(module, place->start, &text.line);
	}
	return labels_add(labels, &(struct trace_method){ .kind = METHOD_SAMPLED, .text = text },
			  label);
}

static uint32_t find_in_plan(struct plan *plan, const struct place *place)
{
	if (!plan || !place->module)
		return NO_FUNCTION;
	LOCK_SCOPE(&plan->lock);

	uint32_t function = plan_find_function(plan, place->module, place->start);

	return function != NO_FUNCTION && plan->functions.items[function].is_selected ? function
										      : NO_FUNCTION;
}

enum frame_owner frame_owner_of(enum code_origin origin)
{
	return origin == CODE_PROGRAM	? OWNER_PROGRAM
	       : origin == CODE_LIBRARY ? OWNER_LIBRARY
					: OWNER_RUNTIME;
}

static enum frame_owner find_owner(const struct place *place, const char *file)
{
	const char *name = place->symbol ? place->symbol->name : "";

	if (!place->module || !place->module->inode || strcmp(name, "_start") == 0)
		return OWNER_RUNTIME;
	if (strcmp(name, "main") == 0)
		return OWNER_MAIN;

	enum frame_owner owner = frame_owner_of(runtime_code_origin(place->module, name, file));

	return owner == OWNER_PROGRAM && !*name ? OWNER_PROGRAM_UNNAMED : owner;
}

static int name_place(struct frame_names *names, const struct place *place,
		      struct named_place *named)
{
	struct plan *plan = names->labels->plan;
	struct function_name unused;
	uint32_t function = find_in_plan(plan, place), label;

	TRY(make_label(names->labels, place,
		       function == NO_FUNCTION ? NULL : &plan->functions.items[function], &label));

	struct method_text text = labels_method(names->labels, label, &unused).text;
	bool is_shown = !names->selection ||
			selection_shows(names->selection, place->module, place->symbol);

	named->is_known = true;
	named->frame = (struct seen_frame){ .label = is_shown ? label : 0,
					    .function = function,
					    .owner = find_owner(place, text.source),
					    .traits = (uint8_t)runtime_traits(text.name) };
	return 0;
}

static int name_inlined(struct frame_names *names, const struct module *module,
			const struct source_frame *source, struct seen_frame *frame)
{
	struct function_name name;

	demangle(source->symbol, &name);
	*frame = (struct seen_frame){ .function = NO_FUNCTION,
				      .owner = frame_owner_of(runtime_code_origin(
					      module, source->symbol, source->file)),
				      .traits = (uint8_t)runtime_traits(name.name) };
	if (names->selection && !selection_shows_name(names->selection, module, source->symbol))
		return 0;
	return labels_add(names->labels,
			  &(struct trace_method){ .kind = METHOD_SAMPLED,
						  .text = { module->name, name.name, name.signature,
							    source->file, source->first_line },
						  .is_inlined = true },
			  &frame->label);
}

static int add_run(struct frame_names *names, const struct place *place, struct seen_frame frame,
		   uint64_t address)
{
	struct frame_run run = { .first = (uint32_t)names->frames.count };
	struct source_frames source;

	TRY(module_find_frames(place->module, address, &source));
	if (!source.count)
		source.items[source.count++] = (struct source_frame){ 0 };
	for (; run.count < source.count; run.count++) {
		const struct source_frame *each = &source.items[run.count];

		if (run.count)
			TRY(name_inlined(names, place->module, each, &frame));
		TRY(labels_add_position(names->labels, each->file, each->line, &frame.position));
		TRY(vec_push(&names->frames, frame));
	}
	TRY(vec_push(&names->runs, run));
	return idmap_add(&names->run_at, module_place_key(place->module, address),
			 (uint32_t)names->runs.count - 1);
}

int frame_names_find(struct frame_names *names, const struct unwinder *unwinder,
		     const struct unwound_frame *frame, const struct seen_frame **found,
		     size_t *count)
{
	const struct place *place = unwinder_place(unwinder, frame->place);
	uint64_t address = frame->code - frame->bias;
	uint32_t index;

	TRY(vec_cover(&names->places, frame->place));
	*found = &names->places.items[frame->place].frame;
	*count = 1;
	if (!names->places.items[frame->place].is_known)
		TRY(name_place(names, place, &names->places.items[frame->place]));
	/* What a runtime has inlined would only push the program's frames off the screen. */
	if (!place->module || !place->start || (*found)->owner == OWNER_RUNTIME)
		return 0;
	if (!idmap_find(&names->run_at, module_place_key(place->module, address), &index)) {
		if (names->frames.count > MAX_CACHED_FRAMES) {
			idmap_deinit(&names->run_at);
			names->frames.count = names->runs.count = 0;
		}
		index = (uint32_t)names->runs.count;
		TRY(add_run(names, place, **found, address));
	}
	*found = &names->frames.items[names->runs.items[index].first];
	*count = names->runs.items[index].count;
	return 0;
}
