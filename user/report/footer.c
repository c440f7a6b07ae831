/* The end of the text report: what was traced, what was not, and what it cost. */
#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/stack_text.h"
#include "trace/overhead.h"
#include "trace/perfetto.h"
#include "trace/vocabulary.h"

#define MAX_MUTED_NAMES 6
#define FEW_SKIPPED 3
#define MAX_REASONS 16
#define MAX_COUNTED_THREADS 8

size_t report_count_notes(const struct trace_catalog *catalog, enum method_kind kind)
{
	size_t count = 0;

	vec_for_each(method, &catalog->methods)
		count += method->kind == kind;
	return count;
}

bool report_has_unprobed_code(const struct trace_catalog *catalog)
{
	vec_for_each(method, &catalog->methods)
		if (method->kind == METHOD_WARNING &&
		    (strcmp(method->warning.kind, WARNING_NO_PROBES) == 0 ||
		     strcmp(method->warning.kind, WARNING_PROBES_REMOVED) == 0 ||
		     strcmp(method->warning.kind, WARNING_CODE_NOT_PROBED) == 0))
			return true;
	return false;
}

static void print_warnings(struct line_writer *out, const struct trace_catalog *catalog)
{
	if (report_count_notes(catalog, METHOD_WARNING))
		line_print(out, "Warnings:");
	vec_for_each(method, &catalog->methods)
		if (method->kind == METHOD_WARNING)
			line_print(out, "  %s", method->warning.text);
	if (trace_catalog_number(catalog, KEY_WARNINGS_LEFT_OUT))
		line_print(out, "  ... %" PRIu64 " more of the same kinds",
			   trace_catalog_number(catalog, KEY_WARNINGS_LEFT_OUT));
}

static void print_muted(struct line_writer *out, const struct trace_catalog *catalog, size_t count,
			bool is_brief)
{
	size_t shown = 0;

	vec_for_each(method, &catalog->methods) {
		if (method->kind == METHOD_MUTED && shown < MAX_MUTED_NAMES) {
			line_add(out, "%s", shown++ ? ", " : "  muted for their cost: ");
			if (is_brief)
				function_name_add(out, catalog, method->text.name);
			else
				line_add(out, "%s", method->text.name);
		}
	}
	if (count > shown)
		line_add(out, " and %zu more", count - shown);
	if (!count)
		return;
	line_end(out);
	if (!is_brief)
		line_print(out, "  their calls went unseen while muted; --keep GLOB prevents that");
}

static void print_skipped(struct line_writer *out, const struct trace_catalog *catalog)
{
	struct {
		const char *text;
		size_t count;
	} reasons[MAX_REASONS] = { 0 };

	vec_for_each(method, &catalog->methods) {
		size_t i = 0;

		if (method->kind != METHOD_SKIPPED)
			continue;
		while (i < MAX_REASONS - 1 && reasons[i].text &&
		       strcmp(reasons[i].text, method->skip_reason) != 0)
			i++;
		reasons[i].text = i < MAX_REASONS - 1 ? method->skip_reason : "for other reasons";
		reasons[i].count++;
	}
	for (size_t i = 0; i < MAX_REASONS && reasons[i].text; i++)
		line_print(out, "  %zu skipped (%s)", reasons[i].count, reasons[i].text);
}

static void print_functions(struct line_writer *out, const struct trace_catalog *catalog,
			    bool is_brief)
{
	size_t muted = report_count_notes(catalog, METHOD_MUTED);

	line_print(out, "Functions: %" PRIu64 " traced, %zu muted, %zu skipped",
		   trace_catalog_number(catalog, KEY_TRACED), muted,
		   report_count_notes(catalog, METHOD_SKIPPED));
	print_muted(out, catalog, muted, is_brief);
	/* A few are likely to be ones that the user chose. */
	if (!is_brief || report_count_notes(catalog, METHOD_SKIPPED) <= FEW_SKIPPED)
		print_skipped(out, catalog);
	if (is_brief)
		return;
	if (trace_catalog_number(catalog, KEY_LEFT_TO_SAMPLES))
		line_print(out,
			   "  %" PRIu64 " more are only sampled; -m or --probe all includes them",
			   trace_catalog_number(catalog, KEY_LEFT_TO_SAMPLES));
	if (trace_catalog_number(catalog, KEY_NAMELESS))
		line_print(out,
			   "  %" PRIu64
			   " more in large libraries have no name; -m includes a library's",
			   trace_catalog_number(catalog, KEY_NAMELESS));
}

static void print_events(struct line_writer *out, const struct trace_catalog *catalog,
			 uint64_t events)
{
	static const struct {
		const char *key, *meaning;
	} counts[] = {
		{ KEY_LOST_TOO_DEEP,
		  "lost to calls nested deeper than the limit; leave out the recursion with -x" },
		{ KEY_LOST_RING_FULL,
		  "lost to a full ring; raise --buffer, trace less, or write to a faster output" },
		{ KEY_EVENTS_LEFT_OUT, "left out, as the file had reached --max-size" },
		{ KEY_NOTES_LEFT_OUT,
		  "notes, as of skipped functions, left out for the same reason" },
		{ KEY_UNREAD_TRACKS,
		  "threads left out, as they wrote too fast to be read; raise --buffer" },
		{ KEY_TRIGGERS_PASSED, "calls slow enough for --trigger came too soon after a "
				       "snapshot, or after the last" },
		{ KEY_LOST_NO_MEMORY,
		  "lost for want of memory for a thread; lower --buffer or raise --max-memory" },
		{ KEY_OVERWRITTEN, "overwritten by newer ones; a larger --buffer keeps more" },
		{ KEY_CHILDREN, "forked and not followed: too brief, too many, or --no-children" },
		{ KEY_TRACES_DROPPED,
		  "traces were not kept, as too many came at once or the disk failed" },
		{ KEY_TRACES_NOT_READ,
		  "older or damaged traces are not in the timeline; their incidents are counted" },
		{ KEY_UNKNOWN_ENDS, "with no exit seen, as after a jump to unprobed code; such a "
				    "call counts only as far as it was seen" },
	};

	line_print(out, "Events: %" PRIu64 " in %s, %" PRIu64 " lost", events,
		   TIME_TEXT(trace_catalog_elapsed(catalog)),
		   trace_catalog_number(catalog, KEY_LOST));
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		if (trace_catalog_number(catalog, counts[i].key))
			line_print(out, "  %" PRIu64 " %s",
				   trace_catalog_number(catalog, counts[i].key), counts[i].meaning);
	if (trace_catalog_number(catalog, KEY_UNPROBED))
		line_print(
			out,
			"  for %s in all, some code had no probes: after a fork, exec or dlopen, "
			"or while probes were out",
			TIME_TEXT(trace_catalog_number(catalog, KEY_UNPROBED)));
}

static void print_overhead(struct line_writer *out, const struct trace_catalog *catalog,
			   bool is_brief)
{
	struct overhead overhead = {
		.share = (double)trace_catalog_number(catalog, KEY_OVERHEAD) / 1e6,
		.budget = (double)trace_catalog_number(catalog, KEY_BUDGET) / 1e6,
		.any_kept = trace_catalog_number(catalog, KEY_KEPT),
		.is_mostly_sampling = trace_catalog_number(catalog, KEY_MOSTLY_SAMPLING),
		.costliest = trace_catalog_text(catalog, KEY_COSTLIEST)
	};
	char warning[1024];

	line_add(out, "Estimated overhead: %.1f%% of a busy thread's time", 100 * overhead.share);
	if (overhead.budget > 0)
		line_add(out, " (budget %g%%)", 100 * overhead.budget);
	line_end(out);
	if (!trace_catalog_text(catalog, KEY_BACKEND) && !overhead.is_mostly_sampling)
		return;
	if (!is_brief && trace_catalog_number(catalog, KEY_ATTACH_TIME))
		line_print(out,
			   "  that includes attaching, which took %s, and leaving, which took %s",
			   TIME_TEXT(trace_catalog_number(catalog, KEY_ATTACH_TIME)),
			   TIME_TEXT(trace_catalog_number(catalog, KEY_DETACH_TIME)));
	if (overhead_warning(&overhead, warning, sizeof(warning))) {
		line_set_style(out, STYLE_WARNING);
		line_print(out, "  warning: %s", warning);
	}
	if (!is_brief && trace_catalog_number(catalog, KEY_PROCESSES) > 1)
		line_print(
			out,
			"  not counted: probed processes no longer share their code, which slows "
			"those that share a CPU; -f, -m or one worker's pid limits that");
}

static void print_stacks(struct line_writer *out, const struct trace_catalog *catalog,
			 bool is_brief)
{
	line_print(out,
		   "Stacks: %" PRIu64 " sampled, %" PRIu64 " not fully unwound, %" PRIu64 " lost%s",
		   trace_catalog_number(catalog, KEY_STACKS),
		   trace_catalog_number(catalog, KEY_STACKS_CUT_SHORT),
		   trace_catalog_number(catalog, KEY_STACKS_LOST),
		   is_brief ? "" : "; ~ marks what is inferred from them");
	if (trace_catalog_number(catalog, KEY_STACKS_THROTTLED))
		line_print(out,
			   "  about %" PRIu64
			   " lost as the kernel throttled the sampler; raise the "
			   "sysctl kernel.perf_event_max_sample_rate, or sample less often",
			   trace_catalog_number(catalog, KEY_STACKS_THROTTLED));
	if (trace_catalog_number(catalog, KEY_WORK_LOST))
		line_print(out,
			   "  %" PRIu64
			   " slow stretches lost as the buffer was full; raise --threshold",
			   trace_catalog_number(catalog, KEY_WORK_LOST));
	if (is_brief)
		return;
	if (trace_catalog_number(catalog, KEY_SPOT_CHECKS))
		line_print(out, "  %" PRIu64 " spot checks of hot functions",
			   trace_catalog_number(catalog, KEY_SPOT_CHECKS));
	if (trace_catalog_number(catalog, KEY_WAKERS_LEFT_OUT))
		line_print(out,
			   "  %" PRIu64 " short waits do not say who woke them, as thousands of "
			   "threads had been named; a shorter recording names all",
			   trace_catalog_number(catalog, KEY_WAKERS_LEFT_OUT));
}

static void print_counts(struct line_writer *out, const struct trace_catalog *catalog)
{
	size_t threads = 0;

	if (trace_catalog_text(catalog, KEY_ALLOCATIONS))
		line_print(out, "Allocations: %" PRIu64 ", of %" PRIu64 " bytes in all",
			   trace_catalog_number(catalog, KEY_ALLOCATIONS),
			   trace_catalog_number(catalog, KEY_ALLOCATED));
	if (trace_catalog_text(catalog, KEY_COLLECTIONS))
		line_print(out, "Garbage collections: %" PRIu64 "",
			   trace_catalog_number(catalog, KEY_COLLECTIONS));
	if (trace_catalog_text(catalog, KEY_COUNTS))
		line_print(out, "Counts: %s", trace_catalog_text(catalog, KEY_COUNTS));
	vec_for_each(thread, &catalog->threads)
		if (thread->counts && threads++ < MAX_COUNTED_THREADS)
			line_print(out, "  %s (%" PRIu32 "): %s", thread->name, thread->id,
				   thread->counts);
	threads += catalog->pruned.threads_with_counts;
	if (threads > MAX_COUNTED_THREADS)
		line_print(out, "  ... %zu more, which 'tracer report --json' lists",
			   threads - MAX_COUNTED_THREADS);
}

void report_summary(struct line_writer *out, const struct trace_catalog *catalog, uint64_t events,
		    bool is_brief)
{
	if (!trace_catalog_text(catalog, KEY_FORMAT)) {
		line_print(out, "Events: %" PRIu64 ", in the format %s with the clock %s", events,
			   catalog->format ?: "?", trace_clock_name(catalog->clock));
		if (trace_catalog_has_overflowed(catalog))
			line_print(out, "  the buffer filled, so the recording stopped early");
		print_counts(out, catalog);
		return;
	}
	print_counts(out, catalog);
	if (trace_catalog_text(catalog, KEY_BACKEND) || trace_catalog_number(catalog, KEY_TRACED))
		print_functions(out, catalog, is_brief);
	if (trace_catalog_number(catalog, KEY_ONLY_SAMPLED))
		line_print(out,
			   "Processes: %" PRIu64 " followed, %" PRIu64 " by samples and waits only",
			   trace_catalog_number(catalog, KEY_PROCESSES),
			   trace_catalog_number(catalog, KEY_ONLY_SAMPLED));
	if (trace_catalog_text(catalog, KEY_STACKS))
		print_stacks(out, catalog, is_brief);
	print_events(out, catalog, events);
	print_overhead(out, catalog, is_brief);
	print_warnings(out, catalog);
}

static void print_odd_exits(struct line_writer *out, const struct call_builder *builder)
{
	if (builder->orphan_exits)
		line_print(out,
			   "  %" PRIu64
			   " exit%s of calls that began before the trace, counted in no total",
			   builder->orphan_exits, plural(builder->orphan_exits));
	if (!builder->mismatched_exits)
		return;
	line_set_style(out, STYLE_WARNING);
	line_print(out,
		   "  warning: %" PRIu64
		   " exit%s named another method than the innermost call; records are "
		   "missing, so durations may be wrong",
		   builder->mismatched_exits, plural(builder->mismatched_exits));
}

void report_footer(struct line_writer *out, const struct analysis *analysis, bool is_brief)
{
	char warning[PERFETTO_WARNING_SIZE];

	if (analysis->catalog->truncated) {
		line_set_style(out, STYLE_HEADING);
		line_print(out,
			   "The file is cut off. This is what its %" PRIu64 " whole events say.",
			   analysis->builder.events);
	} else {
		report_summary(out, analysis->catalog, analysis->builder.events, is_brief);
	}
	print_odd_exits(out, &analysis->builder);
	if (perfetto_depth_warning(analysis->builder.max_depth, warning))
		line_print(out, "Note: %s", warning);
}
