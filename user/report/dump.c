#include "report/dump.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

static void print_event(const struct dump *dump, const struct trace_thread *thread,
			const struct dump_stack *stack, const struct trace_event *event)
{
	static const char *const arrows[] = {
		[TRACE_ENTER] = ">>", [TRACE_EXIT] = "<<", [TRACE_UNWIND] = "<<E"
	};
	static const struct method_line unknown = { "?", "?", "()", "?", 0 };
	const struct method_line *text =
		stack->methods.count
			? &dump->catalog->methods.items[*vec_last(&stack->methods)].text
		: dump->catalog->exits_name_methods
			? &dump->catalog->methods.items[event->method].text
			: &unknown;

	if (dump->with_times && dump->catalog->clock != CLOCK_IS_NONE)
		fprintf(dump->out, "%" PRIu64 ".%09" PRIu64 " ", event->time / SECOND,
			event->time % SECOND);
	if (dump->with_tids)
		fprintf(dump->out, "%" PRIu32 " ", thread->id);
	for (size_t i = 0; i < stack->methods.count; i++)
		fputc_unlocked('.', dump->out);
	fprintf(dump->out, "%s %s %s %s %s %s\n", arrows[event->action], thread->name,
		text->class_name, text->name, text->signature, text->source);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct dump *dump = context;

	TRY(vec_cover(&dump->threads, thread));

	struct dump_stack *stack = &dump->threads.items[thread];

	for (const struct trace_event *event = events; event < events + count; event++) {
		if (event->action == TRACE_ENTER)
			TRY(vec_push(&stack->methods, event->method));
		print_event(dump, &dump->catalog->threads.items[thread], stack, event);
		if (event->action != TRACE_ENTER && stack->methods.count)
			stack->methods.count--;
	}
	return ferror(dump->out) ? fail(errno, "cannot write the listing: %s", strerror(errno)) : 0;
}

struct trace_sink dump_sink(struct dump *dump)
{
	return (struct trace_sink){ .take = take_events, .context = dump };
}

void dump_deinit(struct dump *dump)
{
	vec_for_each(stack, &dump->threads)
		vec_free(&stack->methods);
	vec_free(&dump->threads);
}
