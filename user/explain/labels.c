#include "explain/labels.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"

/* After so many labels that name a waker, the next need a wait that is twice as long. */
#define WAKERS_PER_DOUBLING 1024

int labels_init(struct labels *labels, struct plan *plan)
{
	/* In the order of the LABEL_* constants. */
	static const enum method_kind fixed[] = {
		METHOD_BEGAN_EARLIER, METHOD_END_UNKNOWN,     METHOD_LOST,
		METHOD_UNPROBED,      METHOD_UNKNOWN_CALLERS, METHOD_RUNNABLE
	};
	uint32_t label;

	*labels = (struct labels){ .plan = plan };
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		TRY(labels_add(labels, &(struct trace_method){ .kind = fixed[i] }, &label));
	return 0;
}

void labels_deinit(struct labels *labels)
{
	vec_for_each(method, &labels->methods)
		trace_method_deinit(method);
	vec_free(&labels->methods);
	idmap_deinit(&labels->by_hash);
}

int labels_add(struct labels *labels, const struct trace_method *method, uint32_t *label)
{
	uint64_t key = trace_method_hash(method);

	if (idmap_find(&labels->by_hash, key, label))
		return 0;
	*label = FIRST_LABEL + (uint32_t)labels->methods.count;
	TRY(vec_reserve(&labels->methods, labels->methods.count + 1));
	TRY(trace_method_copy(method, &labels->methods.items[labels->methods.count]));
	labels->methods.count++;
	return idmap_add(&labels->by_hash, key, *label);
}

int labels_add_waker(struct labels *labels, const struct trace_method *method, uint64_t wait_ns,
		     uint32_t *label)
{
	unsigned doublings = MIN(labels->wakers_named / WAKERS_PER_DOUBLING, 63);

	if (idmap_find(&labels->by_hash, trace_method_hash(method), label))
		return true;
	if (doublings && wait_ns >> doublings < MILLISECOND) {
		labels->wakers_left_out++;
		return false;
	}
	labels->wakers_named++;
	TRY(labels_add(labels, method, label));
	return true;
}

int labels_add_position(struct labels *labels, const char *file, int line, uint32_t *label)
{
	struct trace_method position = { .kind = METHOD_SAMPLED,
					 .text = { .source = file, .line = line } };

	*label = 0;
	return file && *file && line > 0 ? labels_add(labels, &position, label) : 0;
}

struct trace_method labels_method(const struct labels *labels, uint32_t index,
				  struct function_name *name)
{
	if (index >= FIRST_LABEL)
		return labels->methods.items[index - FIRST_LABEL];

	const struct planned_function *function = &labels->plan->functions.items[index];
	struct module *module = function->module;
	struct method_text text = { module->name, name->name, name->signature, NULL, 0 };

	planned_function_name(function, name);
	if (function->span)
		return (struct trace_method){ .kind = METHOD_SPAN, .text = text };
	text.source = module_find_source(module, function->range.start, &text.line);
	return (struct trace_method){ .kind = METHOD_FUNCTION, .text = text };
}

static const char *name_of_wait(const struct labels *labels, uint32_t label, enum wait_cause cause)
{
	const struct trace_method *wait =
		label >= FIRST_LABEL ? &labels->methods.items[label - FIRST_LABEL] : NULL;

	return wait && wait->kind == METHOD_BLOCKED && wait->wait.cause == cause
		       ? wait->wait.system_call
		       : NULL;
}

const char *labels_system_call(const struct labels *labels, uint32_t label)
{
	return name_of_wait(labels, label, WAIT_SYSTEM_CALL);
}

const char *labels_park_reason(const struct labels *labels, uint32_t label)
{
	const char *name = name_of_wait(labels, label, WAIT_PARK);

	return name ? name + strlen(PARK_PREFIX) : NULL;
}
