/*
 * All numbers are LEB128. A lane is its thread, its depth and a count of boxes. A box is the pause
 * before it, its duration and its flags. A run then has its calls. A call has its method, the time
 * that is not its own, with both clocks its CPU time, and with BOX_HAS_FACTS three more numbers.
 */
#include "viewer/page_lanes.h"

#include "analysis/durations.h"
#include "base/base64.h"
#include "base/error.h"
#include "format/bytes.h"

/* A pause that would show in the whole timeline, on any screen, ends a run. */
#define PIXELS_ACROSS 4096

/* The lower four are those of a call. */
enum {
	BOX_IS_RUN = 1 << 4,
	BOX_HAS_SPLIT = 1 << 5,
	BOX_HAS_FACTS = 1 << 6,
};

_Static_assert((CALL_INEXACT | CALL_UNWOUND) == BOX_IS_RUN - 1, "viewer/trace.js names these bits");

void page_lanes_deinit(struct page_lanes *lanes)
{
	vec_for_each(thread, &lanes->threads) {
		vec_for_each(lane, &thread->lanes)
			vec_free(&lane->bytes);
		vec_free(&thread->lanes);
		vec_free(&thread->runs);
	}
	vec_free(&lanes->threads);
	vec_free(&lanes->calls_by_bin);
}

static bool is_gap(const struct page_lanes *lanes, const struct call *call)
{
	return trace_method_role(&lanes->catalog->methods.items[call->method]) == ROLE_GAP;
}

int page_lanes_count(struct page_lanes *lanes, const struct call *call)
{
	size_t bin = duration_bin(call->duration);

	TRY(vec_cover(&lanes->calls_by_bin, bin));
	lanes->calls_by_bin.items[bin] += !is_gap(lanes, call);
	return 0;
}

void page_lanes_choose(struct page_lanes *lanes, uint64_t most, uint64_t span)
{
	size_t bin = lanes->calls_by_bin.count;

	while (bin && lanes->calls_by_bin.items[bin - 1] <= most)
		most -= lanes->calls_by_bin.items[--bin];
	lanes->shortest = duration_bin_start(bin);
	lanes->longest_pause = MAX(lanes->shortest, span / PIXELS_ACROSS);
}

static int add_box(struct page_lanes *lanes, struct thread_lanes *thread, uint32_t depth,
		   uint64_t start, const uint64_t *numbers, size_t count)
{
	TRY(vec_cover(&thread->lanes, depth));

	struct lane *lane = &thread->lanes.items[depth];

	TRY(vec_reserve(&lane->bytes, lane->bytes.count + (count + 1) * LONGEST_LEB));

	uint8_t *at = put_uleb(lane->bytes.items + lane->bytes.count, start - lane->end);

	for (size_t i = 0; i < count; i++)
		at = put_uleb(at, numbers[i]);
	lane->bytes.count = (size_t)(at - lane->bytes.items);
	lane->end = start + numbers[0];
	lane->boxes++;
	lanes->boxes++;
	return 0;
}

static bool has_run_from(const struct thread_lanes *thread, uint32_t depth)
{
	return thread->runs.count && vec_last(&thread->runs)->depth >= depth;
}

static int end_runs_from(struct page_lanes *lanes, struct thread_lanes *thread, uint32_t depth)
{
	while (has_run_from(thread, depth)) {
		struct short_run run = thread->runs.items[--thread->runs.count];
		uint64_t numbers[] = { run.end - run.start, BOX_IS_RUN, run.calls };

		TRY(add_box(lanes, thread, run.depth, run.start, numbers, ARRAY_SIZE(numbers)));
	}
	return 0;
}

/* Its callees, being no longer, are in runs already, and are counted with it. */
static int thin_call(struct page_lanes *lanes, struct thread_lanes *thread, const struct call *call)
{
	struct short_run run = { call->start, call->start + call->duration, 1, call->depth };

	lanes->thinned_calls++;
	while (has_run_from(thread, call->depth + 1))
		run.calls += thread->runs.items[--thread->runs.count].calls;
	if (has_run_from(thread, call->depth) &&
	    call->start - vec_last(&thread->runs)->end <= lanes->longest_pause) {
		vec_last(&thread->runs)->end = run.end;
		vec_last(&thread->runs)->calls += run.calls;
		return 0;
	}
	return end_runs_from(lanes, thread, call->depth) ?: vec_push(&thread->runs, run);
}

static int show_call(struct page_lanes *lanes, struct thread_lanes *thread, const struct call *call)
{
	bool has_split = call->flags & CALL_HAS_SPLIT, has_facts = has_split || call->probe_ns;
	uint64_t flags = (call->flags & (CALL_INEXACT | CALL_UNWOUND)) |
			 (has_split ? BOX_HAS_SPLIT : 0) | (has_facts ? BOX_HAS_FACTS : 0);
	uint64_t numbers[8] = { call->duration, flags, call->method,
				call->duration - call_self_ns(call) };
	size_t count = 4;

	if (lanes->catalog->clock == CLOCK_IS_DUAL)
		numbers[count++] = call->cpu;
	if (has_facts) {
		numbers[count++] = call->blocked_percent;
		numbers[count++] = call->runnable_percent;
		numbers[count++] = call->probe_ns;
	}
	thread->kept_callers = call->depth;
	TRY(end_runs_from(lanes, thread, call->depth));
	return add_box(lanes, thread, call->depth, call->start, numbers, count);
}

/* A gap is never hidden, and so neither are its callers. */
int page_lanes_add(void *context, const struct call *call)
{
	struct page_lanes *lanes = context;

	TRY(vec_cover(&lanes->threads, call->thread));

	struct thread_lanes *thread = &lanes->threads.items[call->thread];
	bool is_shown = call->duration >= lanes->shortest || call->depth < thread->kept_callers ||
			is_gap(lanes, call);

	return (is_shown ? show_call : thin_call)(lanes, thread, call);
}

int page_lanes_finish(struct page_lanes *lanes)
{
	vec_for_each(thread, &lanes->threads)
		TRY(end_runs_from(lanes, thread, 0));
	return 0;
}

static void write_lane(struct base64 *encoder, size_t thread, size_t depth, const struct lane *lane)
{
	uint8_t heading[3 * LONGEST_LEB];

	if (!lane->boxes)
		return;
	base64_put(encoder, heading,
		   put_uleb(put_uleb(put_uleb(heading, thread), depth), lane->boxes));
	base64_put(encoder, lane->bytes.items, lane->bytes.items + lane->bytes.count);
}

void page_lanes_write(const struct page_lanes *lanes, FILE *out)
{
	struct base64 encoder = { .out = out };

	for (size_t i = 0; i < lanes->threads.count; i++)
		for (size_t depth = 0; depth < lanes->threads.items[i].lanes.count; depth++)
			write_lane(&encoder, i, depth, &lanes->threads.items[i].lanes.items[depth]);
	base64_finish(&encoder);
}
