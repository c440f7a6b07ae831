#include "record/notes.h"

#include "base/error.h"
#include "base/version.h"
#include "trace/vocabulary.h"

struct number_line {
	const char *key;
	uint64_t value;
};

static int add_function_note(struct trace_catalog *catalog, const char *class_name,
			     const struct planned_function *function)
{
	struct function_name name;

	planned_function_name(function, &name);
	if (function->skip)
		snprintf(name.signature, sizeof(name.signature), "(%s)",
			 skip_reason(function->skip));
	return trace_catalog_add_method(catalog,
					(struct method_line){ class_name, name.name, name.signature,
							      function->module->name, 0 });
}

struct muted_function {
	double cost;
	const struct planned_function *function;
};

static int compare_muted(const void *left, const void *right)
{
	const struct muted_function *a = left, *b = right;

	return COMPARE(b->cost, a->cost) ?: COMPARE(a->function, b->function);
}

static int add_muted(const struct recording *recording)
{
	AUTO_VEC VEC(struct muted_function) muted = { 0 };

	for (uint32_t i = 0; i < recording->plan->functions.count; i++)
		if (throttle_ever_muted(recording->throttle, i))
			TRY(vec_push(
				&muted,
				(struct muted_function){
					meter_function_cost(throttle_meter(recording->throttle), i),
					&recording->plan->functions.items[i] }));
	vec_sort(&muted, compare_muted);
	vec_for_each(entry, &muted)
		TRY(add_function_note(recording->catalog, CLASS_MUTED, entry->function));
	return 0;
}

static int add_skipped_and_modules(const struct recording *recording)
{
	vec_for_each(function, &recording->plan->functions)
		if (function->is_selected && function->skip)
			TRY(add_function_note(recording->catalog, CLASS_SKIPPED, function));
	vec_for_each(module, &recording->plan->image->modules) {
		char build_id[BUILD_ID_TEXT_SIZE + 2];

		snprintf(build_id, sizeof(build_id), "(%s)", (*module)->file.build_id);
		TRY(trace_catalog_add_method(recording->catalog,
					     (struct method_line){ CLASS_MODULE, (*module)->name,
								   build_id, (*module)->path, 0 }));
	}
	return 0;
}

static int add_numbers(struct trace_catalog *catalog, const struct number_line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(trace_catalog_add_number(catalog, lines[i].key, lines[i].value));
	return 0;
}

static uint64_t parts_per_million(double share)
{
	return (uint64_t)(share * 1e6 + 0.5);
}

static int add_settings(const struct recording *recording)
{
	const struct recording_options *options = &recording->options;
	bool filter = options->mode == MODE_LONG_RUNNING;
	const char *const texts[][2] = {
		{ KEY_OVERFLOW, "false" },
		{ KEY_CLOCK, "wall" },
		{ KEY_VM, "tracer" },
		{ KEY_BACKEND, options->backend->name },
		{ KEY_VERSION, TRACER_VERSION },
		{ KEY_COMMAND, options->command_line },
		{ KEY_TARGET, recording->target_command },
		{ KEY_MODE, filter ? MODE_NAME_LONG_RUNNING : MODE_NAME_ALL_METHODS },
	};
	const struct number_line numbers[] = {
		{ KEY_FORMAT, TRACER_FORMAT_VERSION },
		{ KEY_PID, (uint64_t)recording->plan->image->pid },
		{ KEY_BUFFER, recording->programs->config.settings.ring_mask + 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		TRY(trace_catalog_add_text(recording->catalog, texts[i][0],
					   *texts[i][1] ? texts[i][1] : "?"));
	if (filter)
		TRY(trace_catalog_add_number(recording->catalog, KEY_THRESHOLD,
					     options->threshold_ns));
	if (options->budget > 0)
		TRY(trace_catalog_add_number(recording->catalog, KEY_BUDGET,
					     parts_per_million(options->budget)));
	return add_numbers(recording->catalog, numbers, ARRAY_SIZE(numbers));
}

static int add_costs(const struct recording *recording)
{
	static const char *const cost_keys[SITE_KINDS] = { KEY_COST_EMULATED, KEY_COST_STEPPED,
							   KEY_COST_RETURN };
	const struct meter *meter = throttle_meter(recording->throttle);
	const struct planned_function *costliest = meter_costliest(meter);
	struct function_name name;
	uint64_t kept = 0;

	vec_for_each(function, &recording->plan->functions)
		kept += function->is_kept && planned_function_is_traced(function);

	const struct number_line numbers[] = {
		{ KEY_TRACED, plan_traced_count(recording->plan) },
		{ KEY_KEPT, kept },
		{ KEY_NAMELESS, recording->plan->nameless_left_out },
		{ KEY_OVERHEAD,
		  parts_per_million(meter_share(meter, recording->end - recording->exposed_at)) },
	};

	for (int kind = 0; kind < SITE_KINDS; kind++)
		if (programs_hit_cost(recording->programs, kind))
			TRY(trace_catalog_add_number(recording->catalog, cost_keys[kind],
						     programs_hit_cost(recording->programs, kind)));
	if (costliest) {
		planned_function_name(costliest, &name);
		TRY(trace_catalog_add_text(recording->catalog, KEY_COSTLIEST, name.name));
	}
	return add_numbers(recording->catalog, numbers, ARRAY_SIZE(numbers));
}

static int add_totals(const struct recording *recording)
{
	struct programs_totals kernel = programs_totals(recording->programs);
	struct drain_totals drained = recording->drained;
	struct family_totals family = family_totals(recording->family);
	uint64_t start = recording->catalog->start_ns;
	const struct number_line numbers[] = {
		{ KEY_ELAPSED, recording->end - start },
		{ KEY_RECORDS, timeline_totals(recording->timeline).events },
		{ KEY_LOST, drained.too_deep + drained.ring_full + drained.no_memory +
				    kernel.slotless_events },
		{ KEY_LOST_TOO_DEEP, drained.too_deep },
		{ KEY_LOST_RING_FULL, drained.ring_full },
		{ KEY_LOST_NO_MEMORY, drained.no_memory + kernel.slotless_events },
		{ KEY_OVERWRITTEN, drained.overwritten },
		{ KEY_UNPROBED, fleet_unprobed_ns(recording->fleet) + family.unprobed_ns },
		{ KEY_PROCESSES, family.processes },
		{ KEY_CHILDREN, family.not_followed + kernel.lost_fork_news },
		{ KEY_UNKNOWN_ENDS, drained.unknown_ends },
	};

	return add_numbers(recording->catalog, numbers, ARRAY_SIZE(numbers));
}

int notes_add(const struct recording *recording)
{
	TRY(add_muted(recording));
	TRY(add_skipped_and_modules(recording));
	TRY(add_settings(recording));
	TRY(add_costs(recording));
	return add_totals(recording);
}
