#include "trace/calls.h"

#include "base/error.h"
#include "trace/vocabulary.h"

static int switch_thread(struct call_builder *builder, uint32_t index)
{
	TRY(vec_cover(&builder->threads, MAX(index, builder->current_thread)));
	TRY(vec_cover(&builder->open_by_method, builder->catalog->methods.count));
	if (index == builder->current_thread)
		return 0;

	struct thread_calls *previous = &builder->threads.items[builder->current_thread];

	vec_for_each(call, &previous->open)
		builder->open_by_method.items[call->method] = 0;
	if (!previous->open.count)
		vec_free(&previous->open);
	vec_for_each(call, &builder->threads.items[index].open)
		builder->open_by_method.items[call->method]++;
	builder->current_thread = index;
	return 0;
}

static int begin_call(struct call_builder *builder, struct thread_calls *thread, uint32_t method)
{
	struct call call = { .serial = builder->next_serial++,
			     .parent =
				     thread->open.count ? vec_last(&thread->open)->serial : NO_CALL,
			     .start = thread->latest,
			     .cpu = thread->latest_cpu,
			     .thread = builder->current_thread,
			     .method = method,
			     .depth = (uint32_t)thread->open.count,
			     .flags =
				     builder->open_by_method.items[method]++ ? CALL_RECURSIVE : 0 };

	enum method_kind kind = builder->catalog->methods.items[method].kind;

	call.flags |= kind >= METHOD_SAMPLED && kind <= METHOD_RUNNABLE ? CALL_INFERRED : 0;
	return vec_push(&thread->open, call);
}

static void apply_mark(const struct trace_method *mark, struct call *call)
{
	if (mark->kind == METHOD_PROBE_COST) {
		call->probe_ns = mark->values[0];
	} else if (mark->kind == METHOD_TIME_SPLIT) {
		call->flags |= CALL_HAS_SPLIT;
		call->blocked_percent = (uint8_t)MIN(mark->values[1], 100);
		call->runnable_percent =
			(uint8_t)MIN(mark->values[2], 100U - call->blocked_percent);
	} else {
		call->flags |=
			mark->kind == METHOD_BEGAN_EARLIER ? CALL_BEGAN_EARLIER : CALL_END_UNKNOWN;
	}
}

static int end_call(struct call_builder *builder, struct thread_calls *thread, uint64_t time,
		    uint32_t flags)
{
	struct call *call = &thread->open.items[--thread->open.count];
	struct call *caller = thread->open.count ? vec_last(&thread->open) : NULL;
	const struct trace_method *method = &builder->catalog->methods.items[call->method];

	builder->open_by_method.items[call->method]--;
	if (method->kind >= METHOD_BEGAN_EARLIER && method->kind < METHOD_NOTE) {
		if (caller)
			apply_mark(method, caller);
		return 0;
	}
	call->duration = time - call->start;
	call->cpu = thread->latest_cpu - call->cpu;
	call->flags |= flags;
	if (caller) {
		caller->callee_ns += call->duration;
		caller->measured_callees +=
			call->flags & CALL_INFERRED ? call->measured_callees : 1;
		caller->measured_ns +=
			call->flags & CALL_INFERRED ? call->measured_ns : call->duration;
	}
	return builder->on_call(builder->context, call);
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
		else if (thread->open.count)
			TRY(end_call(builder, thread, thread->latest,
				     event->action == TRACE_UNWIND ? CALL_UNWOUND : 0));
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
	uint64_t end = MAX(builder->latest, trace_catalog_number(builder->catalog, KEY_ELAPSED));

	for (uint32_t i = 0; i < builder->catalog->threads.count; i++) {
		TRY(switch_thread(builder, i));

		struct thread_calls *thread = &builder->threads.items[i];

		/* In a file that was cut off, a thread's exits may be in the part that is missing.
		 */
		while (thread->open.count)
			TRY(builder->catalog->truncated
				    ? end_call(builder, thread, thread->latest, CALL_END_UNKNOWN)
				    : end_call(builder, thread,
					       builder->catalog->clock == CLOCK_IS_CPU
						       ? thread->latest
						       : end,
					       CALL_STILL_RUNNING));
	}
	return 0;
}

void call_builder_deinit(struct call_builder *builder)
{
	vec_for_each(thread, &builder->threads)
		vec_free(&thread->open);
	vec_free(&builder->threads);
	vec_free(&builder->open_by_method);
}
