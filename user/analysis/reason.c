#include "analysis/reason.h"

#include <string.h>

#include "base/text.h"

static bool is_runtime_module(const char *module)
{
	static const char *const prefixes[] = { "libc.so", "libc.musl", "libpthread", "libstdc++",
						"libc++",  "libgcc_s",	"ld-" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(module, prefixes[i]))
			return true;
	return strcmp(module, "vdso") == 0;
}

/* A function of the runtime that has probes was chosen by the user, so it does not count. */
bool method_is_runtime(const struct trace_method *method)
{
	if (strcmp(method->text.name, "_start") == 0)
		return true;
	if (method->kind == METHOD_SAMPLED)
		return is_runtime_module(method->text.module);
	return trace_method_role(method) != ROLE_MEASURED;
}

const struct trace_method *method_muted_note(const struct trace_catalog *catalog,
					     const struct trace_method *sampled)
{
	for (size_t i = 0; sampled->kind == METHOD_SAMPLED && i < catalog->methods.count; i++) {
		const struct trace_method *note = &catalog->methods.items[i];

		if (note->kind == METHOD_MUTED &&
		    strcmp(note->text.name, sampled->text.name) == 0 &&
		    text_starts_with(sampled->text.module, note->text.module))
			return note;
	}
	return NULL;
}

static const struct trace_method *method_in(const struct trace_catalog *catalog,
					    const struct tree_row *row)
{
	return &catalog->methods.items[row->call->method];
}

static const struct tree_row *own_function(const struct trace_catalog *catalog,
					   const struct call_tree *tree, const struct tree_row *row)
{
	while (row->parent != NO_ROW && method_is_runtime(method_in(catalog, row)))
		row = &tree->rows.items[row->parent];
	return row;
}

/* The time that a row spent in this way itself, as against in its callees. */
static uint64_t time_in_row(const struct trace_catalog *catalog, const struct tree_row *row,
			    enum cause cause)
{
	const struct trace_method *method = method_in(catalog, row);
	enum method_role role = trace_method_role(method);

	if (role == ROLE_MEASURED || role == ROLE_SAMPLED)
		return cause == CAUSE_RUNNING ? row->duration - row->callee_ns : 0;
	if (method->kind == METHOD_BLOCKED)
		return cause == CAUSE_BLOCKED ? row->duration : 0;
	if (method->kind == METHOD_RUNNABLE)
		return cause == CAUSE_RUNNABLE ? row->duration : 0;
	return 0;
}

/* A call that has not ended has no split, and only its long waits are known. */
static unsigned percent_of(const struct trace_catalog *catalog, const struct call_tree *tree,
			   enum cause cause)
{
	const struct call *subject = tree->subject;
	uint64_t time = 0;

	if (subject->flags & CALL_HAS_SPLIT) {
		if (cause == CAUSE_RUNNING)
			return 100U - subject->blocked_percent - subject->runnable_percent;
		return cause == CAUSE_BLOCKED ? subject->blocked_percent
					      : subject->runnable_percent;
	}
	for (const struct tree_row *row = tree_subject_row(tree); row <= vec_last(&tree->rows);
	     row++)
		time += cause == CAUSE_RUNNING && !(row->call->flags & CALL_INFERRED)
				? 0
				: time_in_row(catalog, row, cause);
	return (unsigned)(100.0 * (double)time / (double)MAX(subject->duration, 1) + 0.5);
}

/* A thread's time in the runtime is put down to the function that went there. */
static uint64_t time_in_function(const struct trace_catalog *catalog, const struct call_tree *tree,
				 const struct tree_row *function, enum cause cause)
{
	uint64_t time = time_in_row(catalog, function, cause);

	for (const struct tree_row *row = function + 1;
	     row <= vec_last(&tree->rows) && row->call->depth > function->call->depth; row++)
		time += own_function(catalog, tree, row) == function
				? time_in_row(catalog, row, cause)
				: 0;
	return time;
}

static const struct tree_row *find_heaviest(const struct trace_catalog *catalog,
					    const struct call_tree *tree, enum cause cause)
{
	const struct tree_row *heaviest = tree_subject_row(tree);
	uint64_t most = 0;

	for (const struct tree_row *row = heaviest; row <= vec_last(&tree->rows); row++) {
		uint64_t time = cause == CAUSE_RUNNING ? time_in_function(catalog, tree, row, cause)
						       : time_in_row(catalog, row, cause);

		heaviest = time > most ? row : heaviest;
		most = MAX(most, time);
	}
	return heaviest;
}

struct reason reason_find(const struct trace_catalog *catalog, const struct call_tree *tree)
{
	struct reason reason = { .cause = CAUSE_UNKNOWN };

	for (enum cause cause = CAUSE_RUNNING; cause <= CAUSE_RUNNABLE; cause++) {
		unsigned percent = percent_of(catalog, tree, cause);

		if (percent > reason.percent)
			reason = (struct reason){ .cause = cause, .percent = percent };
	}
	/* Sharing a CPU with one thread doubles the time, yet leaves the call running for half. */
	if (reason.cause == CAUSE_RUNNING && percent_of(catalog, tree, CAUSE_RUNNABLE) >= 40)
		reason = (struct reason){ .cause = CAUSE_RUNNABLE,
					  .percent = percent_of(catalog, tree, CAUSE_RUNNABLE) };
	if (reason.percent < 25)
		return (struct reason){ .cause = CAUSE_UNKNOWN };

	const struct tree_row *heaviest = find_heaviest(catalog, tree, reason.cause);

	reason.function = method_in(catalog, own_function(catalog, tree, heaviest));
	reason.wait = method_in(catalog, heaviest)->kind == METHOD_BLOCKED
			      ? method_in(catalog, heaviest)
			      : NULL;
	return reason;
}
