#include "explain/call_marks.h"

#include <inttypes.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "runtime/goroutine.h"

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

static int add_fact(struct labels *labels, struct trace_method mark, struct call_facts *facts)
{
	return labels_add(labels, &mark, &facts->labels[facts->count++]);
}

int call_facts_find(struct labels *labels, uint64_t duration, const struct time_spent *before,
		    const struct time_spent *after, struct call_facts *facts)
{
	unsigned blocked = percent(after->blocked - before->blocked, duration);
	unsigned runnable =
		MIN(percent(after->runnable - before->runnable, duration), 100 - blocked);
	uint64_t cost = MIN(after->on_probes - before->on_probes, duration);
	struct time_split split = { (uint8_t)blocked, (uint8_t)runnable };

	facts->count = 0;
	TRY(add_fact(labels, (struct trace_method){ .kind = METHOD_TIME_SPLIT, .split = split },
		     facts));
	if (!cost)
		return 0;
	return add_fact(
		labels,
		(struct trace_method){ .kind = METHOD_PROBE_COST, .probe_ns = two_digits(cost) },
		facts);
}

/* A system call that has no name is spelled out in `unnamed`. */
static struct method_wait find_cause(const struct stack_sample *sample,
				     const struct runtime *runtime, char *unnamed, size_t size)
{
	int64_t number = (int64_t)sample->registers[native_cpu->system_call_register];

	if (sample->wait.is_tracers)
		return (struct method_wait){ .cause = WAIT_TRACER };
	if (sample->wait.stopper)
		return (struct method_wait){ .cause = WAIT_STOP };
	if (sample->wait.is_polled) {
		snprintf(unnamed, size, PARK_PREFIX "%s",
			 runtime ? go_park_reason(runtime, sample->wait.park_reason) : "?");
		return (struct method_wait){ .cause = WAIT_PARK, .system_call = unnamed };
	}
	if (sample->wait.is_suspension)
		return (struct method_wait){ .cause = WAIT_COROUTINE_SWITCH };
	/* A thread that made no system call can block only in a fault. */
	if (number < 0)
		return (struct method_wait){ .cause = WAIT_PAGE_FAULT };
	if ((size_t)number < ARRAY_SIZE(system_calls) && system_calls[number])
		return (struct method_wait){ .cause = WAIT_SYSTEM_CALL,
					     .system_call = system_calls[number] };
	snprintf(unnamed, size, "system call %" PRId64, number);
	return (struct method_wait){ .cause = WAIT_SYSTEM_CALL, .system_call = unnamed };
}

int blocked_label_find(struct labels *labels, const struct stack_sample *sample,
		       const struct runtime *runtime, const struct track *holder, bool is_idle,
		       uint32_t *label)
{
	char unnamed[sizeof(PARK_PREFIX) + PARK_REASON_SIZE], other_name[THREAD_NAME_SIZE + 1];
	struct trace_method blocked = { .kind = METHOD_BLOCKED,
					.wait = find_cause(sample, runtime, unnamed,
							   sizeof(unnamed)) };

	snprintf(other_name, sizeof(other_name), "%.*s", THREAD_NAME_SIZE,
		 holder ? holder->name : sample->wait.waker.name);
	blocked.wait.other_name = other_name;
	blocked.wait.is_idle = is_idle;
	if (holder || (sample->wait.waker.tid && !sample->wait.is_polled &&
		       !sample->wait.is_tracers && !sample->wait.stopper)) {
		struct trace_method related = blocked;

		related.wait.relation = holder ? RELATION_HELD_BY : RELATION_WOKEN_BY;
		related.wait.other_tid = holder ? holder->tid : sample->wait.waker.tid;

		int is_named =
			labels_add_waker(labels, &related, sample->end - sample->time, label);

		if (is_named)
			return MIN(is_named, 0);
		blocked.wait.other_name = NULL;
	}
	return labels_add(labels, &blocked, label);
}
