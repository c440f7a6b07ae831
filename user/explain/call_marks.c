#include "explain/call_marks.h"

#include <inttypes.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "trace/vocabulary.h"

static const char *const system_calls[] = {
#include "system_calls.inc"
};

static unsigned percent(uint64_t part, uint64_t whole)
{
	return (unsigned)((200.0 * (double)MIN(part, whole) / (double)MAX(whole, 1) + 1) / 2);
}

static uint64_t two_digits(uint64_t value)
{
	uint64_t unit = 1;

	while (value / unit >= 100)
		unit *= 10;
	return (value + unit / 2) / unit * unit;
}

static int add_fact(struct labels *labels, const char *name, const char *signature,
		    struct call_facts *facts)
{
	return labels_add(labels, (struct method_line){ CLASS_TRACER, name, signature, NULL, 0 },
			  &facts->labels[facts->count++]);
}

int call_facts_find(struct labels *labels, uint64_t duration, const struct time_spent *before,
		    const struct time_spent *after, struct call_facts *facts)
{
	unsigned blocked = percent(after->blocked - before->blocked, duration);
	unsigned runnable =
		MIN(percent(after->runnable - before->runnable, duration), 100 - blocked);
	uint64_t cost = MIN(after->on_probes - before->on_probes, duration);
	char signature[64];

	facts->count = 0;
	snprintf(signature, sizeof(signature), TIME_SPLIT_FORMAT, 100 - blocked - runnable, blocked,
		 runnable);
	TRY(add_fact(labels, MARK_TIME_SPLIT, signature, facts));
	snprintf(signature, sizeof(signature), "(%" PRIu64 " ns)", two_digits(cost));
	return cost ? add_fact(labels, MARK_PROBE_COST, signature, facts) : 0;
}

int blocked_label_find(struct labels *labels, const struct stack_sample *sample,
		       const struct track *holder, uint32_t *label)
{
	int64_t number = (int64_t)sample->registers[native_cpu->system_call_register];
	char cause[32], signature[80], other[THREAD_NAME_SIZE + 1];

	/* Otherwise, a thread that made no system call can block only in a fault, or by being
	 * stopped. */
	if (sample->wait.is_suspension)
		snprintf(cause, sizeof(cause), "a coroutine switch");
	else if (number < 0)
		snprintf(cause, sizeof(cause), "page fault");
	else if ((size_t)number < ARRAY_SIZE(system_calls) && system_calls[number])
		snprintf(cause, sizeof(cause), "%s", system_calls[number]);
	else
		snprintf(cause, sizeof(cause), "system call %" PRId64, number);
	snprintf(other, sizeof(other), "%.*s", THREAD_NAME_SIZE,
		 holder ? holder->name : sample->wait.waker_name);

	struct method_line line = { CLASS_TRACER, FRAME_NAME_BLOCKED, signature, other, 0 };

	if (holder || sample->wait.waker) {
		snprintf(signature, sizeof(signature), "(%s, %s by %u)", cause,
			 holder ? "held" : "woken", holder ? holder->tid : sample->wait.waker);

		int is_named = labels_add_waker(labels, line, sample->end - sample->time, label);

		if (is_named)
			return MIN(is_named, 0);
		line.source = NULL;
	}
	snprintf(signature, sizeof(signature), "(%s)", cause);
	return labels_add(labels, line, label);
}
