#include "probes/coverage.h"

#include "base/text.h"
#include "runtime/perf_map.h"
#include "runtime/runtimes.h"
#include "trace/vocabulary.h"

static bool has_known_jit(const struct image *view)
{
	vec_for_each(module, &view->modules) {
		const struct language *language = language_find(*module);

		if (language && language->name_generated)
			return true;
	}
	return false;
}

void coverage_check_mappings(const struct image *view, struct warnings *warnings)
{
	vec_for_each(mapping, &view->mappings.list)
		if (mapping->problem && !perf_map_is_jitdump(mapping->path))
			warn_in_report(warnings, WARNING_CODE_NOT_READ,
				       "code without names or probes: %s", mapping->problem);
	if (view->mappings.has_anonymous_code && !has_known_jit(view))
		warn_in_report(warnings, WARNING_CODE_NOT_READ,
			       "%s has code in anonymous memory, generated or moved there, which "
			       "has no probes",
			       view->modules.items[0]->name);
}

struct missing {
	size_t count;
	const struct planned_function *example;
};

static void warn_of_missing(const struct missing *missing, enum obstacle obstacle,
			    struct warnings *warnings)
{
	struct function_name name;
	char others[48] = "";

	planned_function_name(missing->example, &name);
	if (missing->count > 1)
		snprintf(others, sizeof(others), " and %zu more function%s", missing->count - 1,
			 plural(missing->count - 1));
	warn_now(warnings, WARNING_CODE_NOT_PROBED, "no probes on %s%s of %s: %s", name.name,
		 others, missing->example->module->name, obstacle_reason(obstacle));
}

static size_t check_module(struct process_probes *probes, const struct module *module,
			   struct warnings *warnings)
{
	const struct plan *plan = process_probes_code(probes)->plan;
	struct missing missing[OBSTACLES] = { 0 };

	for (uint32_t i = 0; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];

		if (function->module == module && planned_function_is_traced(function)) {
			struct missing *alike = &missing[process_probes_find_obstacle(probes, i)];

			alike->count++;
			alike->example = alike->example ?: function;
		}
	}
	for (enum obstacle obstacle = OBSTACLE_FILE_CHANGED; obstacle < OBSTACLES; obstacle++)
		if (missing[obstacle].count)
			warn_of_missing(&missing[obstacle], obstacle, warnings);
	return missing[OBSTACLE_NONE].count + missing[OBSTACLE_PROCESS_GONE].count;
}

size_t coverage_check_probes(struct process_probes *probes, struct warnings *warnings)
{
	struct live_code *code = process_probes_code(probes);
	size_t covered = 0;

	if (code->view->memory_fd < 0)
		warn_now(warnings, WARNING_CODE_NOT_READ,
			 "the memory of %s cannot be read, so its probes are not checked against "
			 "it; run tracer with sudo, or with CAP_SYS_PTRACE",
			 code->view->modules.items[0]->name);
	live_code_refresh(code);
	vec_for_each(module, &code->view->modules)
		covered += check_module(probes, *module, warnings);
	return covered;
}
