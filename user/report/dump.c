#include "report/dump.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "format/method_lines.h"

/* Beyond this the depth is a number, or a listing could grow with the square of its trace. */
#define MAX_DOTS 2500
#define LONGEST_LINE (64 + MAX_DOTS + 5 * FIELD_SIZE)

static char *put_depth(char *at, size_t depth)
{
	return depth > MAX_DOTS ? stpcpy(put_decimal(at, depth, 1), ".")
				: (char *)memset(at, '.', depth) + depth;
}

static const struct trace_method *method_of(const struct dump *dump, const struct dump_stack *stack,
					    const struct trace_event *event)
{
	static const struct trace_method unknown = { .text = { "?", "?", "()", "?", 0 } };

	if (dump->catalog->exits_name_methods)
		return &dump->catalog->methods.items[event->method];
	return stack->methods.count ? &dump->catalog->methods.items[*vec_last(&stack->methods)]
				    : &unknown;
}

static void print_event(const struct dump *dump, const struct trace_thread *thread,
			const struct dump_stack *stack, const struct trace_event *event)
{
	static const char *const arrows[] = {
		[TRACE_ENTER] = ">>", [TRACE_EXIT] = "<<", [TRACE_UNWIND] = "<<E"
	};
	struct method_scratch scratch;
	struct method_text text = method_encode(method_of(dump, stack, event), &scratch);
	const char *fields[] = { thread->name, text.module, text.name, text.signature,
				 text.source };
	char line[LONGEST_LINE], *at = line;

	if (dump->with_times && dump->catalog->clock != CLOCK_IS_NONE) {
		at = stpcpy(put_decimal(at, event->time / SECOND, 1), ".");
		at = stpcpy(put_decimal(at, event->time % SECOND, 9), " ");
	}
	if (dump->with_tids)
		at = stpcpy(put_decimal(at, thread->id, 1), " ");
	at = stpcpy(put_depth(at, stack->methods.count), arrows[event->action]);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		at = stpcpy(stpcpy(at, " "), fields[i]);
	*at++ = '\n';
	fwrite_unlocked(line, 1, (size_t)(at - line), dump->out);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct dump *dump = context;

	TRY(vec_cover(&dump->threads, thread));

	struct dump_stack *stack = &dump->threads.items[thread];

	for (const struct trace_event *event = events; event < events + count; event++) {
		if (event->action == TRACE_ENTER) {
			TRY(check_depth(stack->methods.count));
			TRY(vec_push(&stack->methods, event->method));
		}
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
