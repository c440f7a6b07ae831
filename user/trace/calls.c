#include "trace/calls.h"

#include <string.h>

#include "base/error.h"

#define FEW_THREADS 1000

static uint32_t *counter_of(const struct thread_calls *thread, uint32_t method)
{
	size_t mask = thread->open_methods.count - 1;

	for (size_t i = method * 0x9e3779b1U & mask;; i = (i + 1) & mask)
		if (!thread->open_methods.items[i].calls ||
		    thread->open_methods.items[i].method == method) {
			thread->open_methods.items[i].method = method;
			return &thread->open_methods.items[i].calls;
		}
}

/* Grows the hash table. It needs no tombstones, as entries leave in the reverse of their order. */
static int make_room(struct thread_calls *thread)
{
	size_t size = MAX(2 * thread->open_methods.count, 16);

	if (2 * (thread->open.count + 1) <= thread->open_methods.count)
		return 0;
	vec_free(&thread->open_methods);
	TRY(vec_cover(&thread->open_methods, size - 1));
	vec_for_each(call, &thread->open)
		++*counter_of(thread, call->method);
	return 0;
}

static void free_stack(struct thread_calls *thread)
{
	vec_free(&thread->open);
	vec_free(&thread->open_methods);
}

static int switch_thread(struct call_builder *builder, uint32_t index)
{
	TRY(vec_cover(&builder->threads, MAX(index, builder->current_thread)));

	struct thread_calls *previous = &builder->threads.items[builder->current_thread];

	/* There can be very many threads that have ended. */
	if (index != builder->current_thread && !previous->open.count &&
	    builder->threads.count > FEW_THREADS)
		free_stack(previous);
	builder->current_thread = index;
	return 0;
}

static int begin_call(struct call_builder *builder, struct thread_calls *thread, uint32_t method)
{
	enum method_role role = trace_method_role(&builder->catalog->methods.items[method]);
	size_t depth = thread->open.count;

	TRY(check_depth(depth));
	TRY(make_room(thread));
	TRY(vec_reserve(&thread->open, depth + 1));

	struct call *call = &thread->open.items[thread->open.count++];

	builder->max_depth = MAX(builder->max_depth, (uint32_t)depth + 1);
	/* A compound literal is cleared with a string instruction, which is slow to start. */
	*call = builder->blank_call;
	call->serial = builder->next_serial++;
	call->parent = depth ? call[-1].serial : NO_CALL;
	call->start = thread->latest;
	call->cpu = thread->latest_cpu;
	call->thread = builder->current_thread;
	call->method = method;
	call->caller_method = depth ? call[-1].method : NO_METHOD;
	call->depth = (uint32_t)depth;
	call->flags = ((*counter_of(thread, method))++ ? CALL_RECURSIVE : 0) |
		      (role == ROLE_SAMPLED || role == ROLE_WAIT ? CALL_INFERRED : 0);
	return 0;
}

static void apply_mark(const struct trace_method *mark, struct call *call)
{
	switch (mark->kind) {
	case METHOD_BEGAN_EARLIER:
		call->flags |= CALL_BEGAN_EARLIER;
		break;
	case METHOD_END_UNKNOWN:
		call->flags |= CALL_END_UNKNOWN;
		break;
	case METHOD_PROBE_COST:
		call->probe_ns = mark->probe_ns;
		break;
	case METHOD_TIME_SPLIT:
		call->flags |= CALL_HAS_SPLIT;
		call->blocked_percent = mark->split.blocked_percent;
		call->runnable_percent = mark->split.runnable_percent;
		break;
	default:
		break;
	}
}

__attribute__((always_inline)) static inline int
end_call(struct call_builder *builder, struct thread_calls *thread, uint64_t time, uint32_t flags)
{
	struct call *call = &thread->open.items[--thread->open.count];
	struct call *caller = thread->open.count ? vec_last(&thread->open) : NULL;
	const struct trace_method *method = &builder->catalog->methods.items[call->method];

	--*counter_of(thread, call->method);
	if (trace_method_is_mark(method)) {
		if (caller)
			apply_mark(method, caller);
		return 0;
	}
	call->duration = time - call->start;
	call->cpu = thread->latest_cpu - call->cpu;
	call->flags |= flags;
	/* A call that the chosen range cuts off had not finished within it. */
	if (call->flags & CALL_END_UNKNOWN && builder->catalog->cut_at &&
	    time >= builder->catalog->cut_at)
		call->flags |= CALL_STILL_RUNNING;
	if (method->kind == METHOD_BLOCKED && method->wait.is_idle)
		call->flags |= CALL_HOLDS_IDLE;
	if (caller) {
		caller->flags |= call->flags & CALL_HOLDS_IDLE;
		caller->callee_ns += call->duration;
		caller->measured_callees +=
			call->flags & CALL_INFERRED ? call->measured_callees : 1;
		caller->measured_ns +=
			call->flags & CALL_INFERRED ? call->measured_ns : call->duration;
	}
	return builder->on_call(builder->context, call);
}

static int take_exit(struct call_builder *builder, struct thread_calls *thread,
		     const struct trace_event *event)
{
	if (!thread->open.count) {
		builder->orphan_exits++;
		return 0;
	}
	builder->mismatched_exits += builder->catalog->exits_name_methods &&
				     event->method != vec_last(&thread->open)->method;
	return end_call(builder, thread, thread->latest,
			event->action == TRACE_UNWIND ? CALL_UNWOUND : 0);
}

static int take_events(void *context, uint32_t index, const struct trace_event *events,
		       size_t count)
{
	struct call_builder *builder = context;

	TRY(switch_thread(builder, index));

	struct thread_calls *thread = &builder->threads.items[index];

	for (const struct trace_event *event = events; event < events + count; event++) {
		/* Keeps durations from going negative if a file's times step back. */
		thread->latest = MAX(thread->latest, event->time);
		thread->latest_cpu = MAX(thread->latest_cpu, event->cpu);
		if (event->action == TRACE_ENTER)
			TRY(begin_call(builder, thread, event->method));
		else
			TRY(take_exit(builder, thread, event));
	}
	thread->events += count;
	builder->events += count;
	builder->latest = MAX(builder->latest, thread->latest);
	return 0;
}

struct trace_sink call_builder_sink(struct call_builder *builder)
{
	return (struct trace_sink){ .take = take_events, .context = builder };
}

int call_builder_finish(struct call_builder *builder)
{
	uint64_t end = MAX(builder->latest, trace_catalog_elapsed(builder->catalog));
	/* In a file that was cut off, a thread's exits may be in the part that is missing. */
	uint32_t flags =
		trace_catalog_is_cut_off(builder->catalog) ? CALL_END_UNKNOWN : CALL_STILL_RUNNING;
	bool runs_on = trace_catalog_runs_to_its_end(builder->catalog);

	for (uint32_t i = 0; i < builder->catalog->threads.count; i++) {
		TRY(switch_thread(builder, i));

		struct thread_calls *thread = &builder->threads.items[i];
		uint64_t time = runs_on ? end : thread->latest;

		while (thread->open.count)
			TRY(end_call(builder, thread, time, flags));
	}
	return 0;
}

void call_builder_keep_threads(const struct call_builder *builder, struct thread_pruning *pruning)
{
	for (size_t i = 0; i < builder->threads.count; i++)
		pruning->is_kept[i] |= builder->threads.items[i].open.count > 0;
}

void call_builder_prune(struct call_builder *builder, const struct thread_pruning *pruning)
{
	size_t kept = 0;

	for (size_t i = 0; i < builder->threads.count; i++) {
		struct thread_calls thread = builder->threads.items[i];

		/* A vector's unused room must be zero. */
		memset(&builder->threads.items[i], 0, sizeof(thread));
		vec_for_each(call, &thread.open)
			call->thread = pruning->new_index[i];
		if (pruning->is_kept[i])
			builder->threads.items[kept++] = thread;
		else
			free_stack(&thread);
	}
	builder->threads.count = kept;
	builder->current_thread = 0;
}

void call_builder_deinit(struct call_builder *builder)
{
	vec_for_each(thread, &builder->threads)
		free_stack(thread);
	vec_free(&builder->threads);
}
