#include "analysis/own_times.h"

#include <string.h>

#include "format/method_lines.h"

/* A wait counts for the function that waited, unless that was for input. */
static int count_call(void *context, const struct call *call)
{
	struct own_times *times = context;
	const struct trace_method *method = &times->catalog->methods.items[call->method];
	enum method_role role = trace_method_role(method);
	uint32_t index = role == ROLE_WAIT ? call->caller_method : call->method;
	double ns = (double)(call->duration - call->callee_ns);

	if (role == ROLE_GAP || method->kind == METHOD_UNKNOWN_CALLERS || index == NO_METHOD ||
	    (role == ROLE_WAIT && call->flags & CALL_HOLDS_IDLE))
		return 0;
	TRY(vec_cover(&times->list, index));

	struct own_time *own = &times->list.items[index];

	/* Between its long waits for input lie short ones, which the trace does not show. */
	if (role == ROLE_MEASURED && call->flags & CALL_HOLDS_IDLE)
		return 0;
	if (role == ROLE_SAMPLED) {
		own->sampled_ns += ns;
		return 0;
	}
	own->calls += role == ROLE_MEASURED;
	own->measured_ns += ns;
	own->measured_squares += ns * ns;
	return 0;
}

void own_times_init(struct own_times *times, const struct trace_catalog *catalog)
{
	*times = (struct own_times){
		.catalog = catalog,
		.builder = { .catalog = catalog, .on_call = count_call, .context = times }
	};
}

void own_times_deinit(struct own_times *times)
{
	call_builder_deinit(&times->builder);
	vec_for_each(own, &times->list)
		free((char *)own->name);
	vec_free(&times->list);
}

struct trace_sink own_times_sink(struct own_times *times)
{
	return call_builder_sink(&times->builder);
}

/* A compiler's clones, as "parse.isra.0", come and go between builds. */
static char *name_of(const struct trace_method *method)
{
	static const char *const suffixes[] = { ".isra.", ".constprop.", ".part.", ".llvm.",
						".lto_priv." };
	char name[2 * FIELD_SIZE];

	if (method->kind == METHOD_SAMPLED)
		snprintf(name, sizeof(name), "%s", method->text.name);
	else
		method_title(method, name, sizeof(name));
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (strstr(name, suffixes[i]))
			*strstr(name, suffixes[i]) = '\0';
	return strdup(name);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct own_time *)left)->name,
		      ((const struct own_time *)right)->name);
}

static void merge_namesakes(struct own_times *times)
{
	size_t kept = 0;

	vec_for_each(own, &times->list) {
		struct own_time *last = kept ? &times->list.items[kept - 1] : NULL;

		if (!last || compare_names(last, own) != 0) {
			times->list.items[kept++] = *own;
			continue;
		}
		last->calls += own->calls;
		last->measured_ns += own->measured_ns;
		last->measured_squares += own->measured_squares;
		last->sampled_ns += own->sampled_ns;
		free((char *)own->name);
	}
	times->list.count = kept;
}

int own_times_finish(struct own_times *times)
{
	size_t kept = 0;
	bool has_memory = true;

	TRY(call_builder_finish(&times->builder));
	for (size_t i = 0; i < times->list.count && has_memory; i++) {
		struct own_time own = times->list.items[i];

		if (!own.calls && own.measured_ns + own.sampled_ns <= 0)
			continue;
		own.name = name_of(&times->catalog->methods.items[i]);
		has_memory = own.name;
		times->list.items[kept++] = own;
	}
	times->list.count = kept;
	if (!has_memory)
		return fail_memory();
	vec_sort(&times->list, compare_names);
	merge_namesakes(times);
	return 0;
}
