#include "explain/frame_names.h"

#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "runtime/runtimes.h"

#define NO_FILE "[generated]"

void frame_names_deinit(struct frame_names *names)
{
	vec_free(&names->places);
}

static int make_label(struct labels *labels, const struct place *place,
		      const struct planned_function *planned, uint32_t *label)
{
	struct module *module = place->module;
	struct function_name name = { .name = "unknown code", .signature = "()" };
	struct method_text text = { module ? module->name : NO_FILE, name.name, name.signature,
				    NULL, 0 };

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

static enum frame_owner find_owner(const struct place *place)
{
	const struct module *module = place->module;
	const char *name = place->symbol ? place->symbol->name : "";

	if (!module || !module->inode || module_is_runtime(module) || strcmp(name, "_start") == 0 ||
	    runtime_owns(module, name))
		return OWNER_RUNTIME;
	if (strcmp(name, "main") == 0)
		return OWNER_MAIN;
	if (module_is_system_library(module))
		return OWNER_LIBRARY;
	return *name ? OWNER_PROGRAM : OWNER_PROGRAM_UNNAMED;
}

int frame_names_find(struct frame_names *names, const struct unwinder *unwinder, uint32_t index,
		     struct seen_frame *frame)
{
	const struct place *place = unwinder_place(unwinder, index);
	struct plan *plan = names->labels->plan;

	TRY(vec_cover(&names->places, index));

	struct place_name *name = &names->places.items[index];

	if (!name->is_known) {
		*name = (struct place_name){ .is_known = true,
					     .owner = find_owner(place),
					     .function = find_in_plan(plan, place) };
		if (!names->selection ||
		    selection_shows(names->selection, place->module, place->symbol))
			TRY(make_label(names->labels, place,
				       name->function == NO_FUNCTION
					       ? NULL
					       : &plan->functions.items[name->function],
				       &name->label));
	}
	frame->label = name->label;
	frame->owner = name->owner;
	frame->function = name->function;
	return 0;
}
