#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "trace/overhead.h"
#include "trace/vocabulary.h"

#define MOST_MUTED_NAMES 6
#define MOST_REASONS 16

static bool is_of_class(const struct trace_method *method, const char *class_name)
{
	return method->kind == METHOD_NOTE && strcmp(method->text.class_name, class_name) == 0;
}

static size_t count_class(const struct trace_catalog *catalog, const char *class_name)
{
	size_t count = 0;

	vec_for_each(method, &catalog->methods)
		count += is_of_class(method, class_name);
	return count;
}

static void print_muted(FILE *out, const struct trace_catalog *catalog, size_t count)
{
	size_t shown = 0;

	vec_for_each(method, &catalog->methods)
		if (is_of_class(method, CLASS_MUTED) && shown < MOST_MUTED_NAMES)
			fprintf(out, "%s%s",
				shown++ ? ", " : "  muted for their cost: ", method->text.name);
	if (count > shown)
		fprintf(out, " and %zu more", count - shown);
	if (count)
		fprintf(out,
			"\n  their calls went unseen while muted; --keep GLOB prevents that\n");
}

static void print_skipped(FILE *out, const struct trace_catalog *catalog)
{
	struct {
		const char *text;
		size_t count;
	} reasons[MOST_REASONS] = { 0 };

	vec_for_each(method, &catalog->methods) {
		size_t i = 0;

		if (!is_of_class(method, CLASS_SKIPPED))
			continue;
		while (i < MOST_REASONS - 1 && reasons[i].text &&
		       strcmp(reasons[i].text, method->text.signature) != 0)
			i++;
		reasons[i].text =
			i < MOST_REASONS - 1 ? method->text.signature : "(for other reasons)";
		reasons[i].count++;
	}
	for (size_t i = 0; i < MOST_REASONS && reasons[i].text; i++)
		fprintf(out, "  %zu skipped %s\n", reasons[i].count, reasons[i].text);
}

static void print_functions(FILE *out, const struct trace_catalog *catalog)
{
	size_t muted = count_class(catalog, CLASS_MUTED);

	fprintf(out, "Functions: %" PRIu64 " traced, %zu muted, %zu skipped\n",
		trace_catalog_number(catalog, KEY_TRACED), muted,
		count_class(catalog, CLASS_SKIPPED));
	print_muted(out, catalog, muted);
	print_skipped(out, catalog);
	if (trace_catalog_number(catalog, KEY_NAMELESS))
		fprintf(out,
			"  %" PRIu64
			" more in large libraries have no name; -m includes a library's\n",
			trace_catalog_number(catalog, KEY_NAMELESS));
}

static void print_events(FILE *out, const struct trace_catalog *catalog, uint64_t events)
{
	static const struct {
		const char *key, *meaning;
	} counts[] = {
		{ KEY_LOST_TOO_DEEP,
		  "lost to calls nested deeper than the limit; leave out the recursion with -x" },
		{ KEY_LOST_RING_FULL, "lost to a full ring; raise --buffer or --threshold" },
		{ KEY_LOST_NO_MEMORY,
		  "lost for want of memory for a thread; lower --buffer or raise --max-memory" },
		{ KEY_OVERWRITTEN, "overwritten by newer ones; a larger --buffer keeps more" },
		{ KEY_CHILDREN, "forked and not followed: too brief, too many, or --no-children" },
		{ KEY_UNKNOWN_ENDS, "with no exit seen, as after a jump to unprobed code; such a "
				    "call counts only as far as it was seen" },
	};

	fprintf(out, "Events: %" PRIu64 " in %s, %" PRIu64 " lost\n", events,
		TIME_TEXT(trace_catalog_number(catalog, KEY_ELAPSED)),
		trace_catalog_number(catalog, KEY_LOST));
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		if (trace_catalog_number(catalog, counts[i].key))
			fprintf(out, "  %" PRIu64 " %s\n",
				trace_catalog_number(catalog, counts[i].key), counts[i].meaning);
	if (trace_catalog_number(catalog, KEY_UNPROBED))
		fprintf(out,
			"  for %s in all, some code had no probes: after a fork, exec or dlopen, "
			"or while tracefs was changed\n",
			TIME_TEXT(trace_catalog_number(catalog, KEY_UNPROBED)));
}

static void print_overhead(FILE *out, const struct trace_catalog *catalog)
{
	struct overhead overhead = {
		.share = (double)trace_catalog_number(catalog, KEY_OVERHEAD) / 1e6,
		.budget = (double)trace_catalog_number(catalog, KEY_BUDGET) / 1e6,
		.any_kept = trace_catalog_number(catalog, KEY_KEPT),
		.costliest = trace_catalog_text(catalog, KEY_COSTLIEST)
	};
	char warning[1024];

	fprintf(out, "Estimated overhead: %.1f%% of a busy thread's time", 100 * overhead.share);
	if (overhead.budget > 0)
		fprintf(out, " (budget %g%%)", 100 * overhead.budget);
	fputc('\n', out);
	if (overhead_warning(&overhead, warning, sizeof(warning)))
		fprintf(out, "  warning: %s\n", warning);
}

void report_account(FILE *out, const struct trace_catalog *catalog, uint64_t events)
{
	if (!trace_catalog_text(catalog, KEY_FORMAT)) {
		fprintf(out, "Events: %" PRIu64 "\n", events);
		return;
	}
	print_functions(out, catalog);
	print_events(out, catalog, events);
	print_overhead(out, catalog);
}
