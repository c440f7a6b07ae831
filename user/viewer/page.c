#include "viewer/page.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "report/figures.h"
#include "viewer/page_flame.h"
#include "viewer/page_lanes.h"
#include "viewer/page_names.h"
#include "viewer/page_text.h"

#define DATA_PLACE "<!--data-->"

/* The build joins the files in viewer/web/ into this page. */
__asm__(".pushsection .rodata\n"
	"viewer_page: .incbin \"build/generated/viewer.html\"\n"
	".byte 0\n"
	".popsection");
extern const char viewer_page[];

struct page {
	const struct page_options *options;
	const struct trace_catalog *catalog;
	struct analysis analysis;
	struct call_builder builder; /* of the first reading */
	struct page_flame flame, flame_by_thread;
	struct page_lanes lanes;
	uint64_t earliest, latest;
};

static void page_deinit(struct page *page)
{
	analysis_deinit(&page->analysis);
	call_builder_deinit(&page->builder);
	page_flame_deinit(&page->flame);
	page_flame_deinit(&page->flame_by_thread);
	page_lanes_deinit(&page->lanes);
}

static int count_call(void *context, const struct call *call)
{
	struct page *page = context;

	page->earliest = MIN(page->earliest, call->start);
	page->latest = MAX(page->latest, call->start + call->duration);
	TRY(page_flame_add(&page->flame, call));
	TRY(page_flame_add(&page->flame_by_thread, call));
	return page_lanes_count(&page->lanes, call);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct page *page = context;
	struct trace_sink analysis = analysis_sink(&page->analysis),
			  builder = call_builder_sink(&page->builder);

	return analysis.take(analysis.context, thread, events, count)
		       ?: builder.take(builder.context, thread, events, count);
}

static int add_up_calls(struct page *page, struct conversion *conversion)
{
	analysis_init(&page->analysis, page->catalog);
	page->builder = (struct call_builder){ .catalog = page->catalog,
					       .on_call = count_call,
					       .context = page };
	page->flame.builder = page->flame_by_thread.builder = &page->builder;
	page->flame_by_thread.is_by_thread = true;
	page->lanes.catalog = page->catalog;
	page->earliest = UINT64_MAX;
	TRY(conversion->read(conversion->context,
			     (struct trace_sink){ .take = take_events, .context = page }));
	TRY(call_builder_finish(&page->builder));
	page->earliest = MIN(page->earliest, page->latest);
	return analysis_finish(&page->analysis);
}

static int fill_lanes(struct page *page, struct conversion *conversion)
{
	CLEANUP(call_builder_deinit)
	struct call_builder builder = { .catalog = page->catalog,
					.on_call = page_lanes_add,
					.context = &page->lanes };

	page_lanes_choose(&page->lanes, page->options->max_calls, page->latest - page->earliest);
	TRY(conversion->read(conversion->context, call_builder_sink(&builder)));
	return call_builder_finish(&builder) ?: page_lanes_finish(&page->lanes);
}

/* Each of a function's times is a number to sort by, and the text report's words for it. */
static void write_function(struct json_writer *json, const struct trace_catalog *catalog,
			   const struct function_totals *totals)
{
	const uint64_t values[FIGURES] = {
		[FIGURE_TOTAL] = totals->total_ns,   [FIGURE_SELF] = totals->self_ns,
		[FIGURE_MEDIAN] = totals->median_ns, [FIGURE_P99] = totals->p99_ns,
		[FIGURE_LONGEST] = totals->max_ns,   [FIGURE_CPU] = totals->cpu_ns,
	};
	struct figures figures = figures_of(catalog, totals);

	json_open(json, NULL, '{');
	json_unsigned(json, "method", totals->method);
	json_unsigned(json, "calls", totals->calls);
	json_open(json, "times", '[');
	for (size_t i = FIGURE_TOTAL; i < figure_count(catalog->clock); i++) {
		json_open(json, NULL, '[');
		json_unsigned(json, NULL, values[i]);
		json_text(json, NULL, figures.text[i]);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void write_summary(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "summary", '[');
	vec_for_each(line, &catalog->summary) {
		json_open(json, NULL, '[');
		json_text(json, NULL, line->key);
		json_text(json, NULL, line->value);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void write_facts(struct json_writer *json, const struct page *page)
{
	const struct trace_catalog *catalog = page->catalog;

	json_text(json, "title", page->options->title);
	json_text(json, "selection", page->options->selection);
	json_text(json, "clock",
		  trace_clock_name(catalog->has_made_up_times ? CLOCK_IS_NONE : catalog->clock));
	json_bool(json, "truncated", trace_catalog_is_cut_off(catalog));
	json_bool(json, "overflowed", trace_catalog_has_overflowed(catalog));
	json_bool(json, "onlySamples", analysis_is_only_samples(&page->analysis));
	json_unsigned(json, "orphanExits", page->analysis.builder.orphan_exits);
	json_unsigned(json, "mismatchedExits", page->analysis.builder.mismatched_exits);
	json_unsigned(json, "start", page->earliest);
	json_unsigned(json, "end", page->latest);
	json_unsigned(json, "boxes", page->lanes.boxes);
	json_unsigned(json, "thinned", page->lanes.thinned_calls);
	json_unsigned(json, "shortest", page->lanes.shortest);
}

static int write_baseline(struct json_writer *json, const struct page_baseline *baseline)
{
	struct conversion trace = baseline->trace;
	CLEANUP(page_deinit) struct page page = { .catalog = trace.catalog };

	TRY(add_up_calls(&page, &trace));
	json_open(json, "before", '{');
	json_text(json, "title", baseline->title);
	TRY(page_names_write(json, page.catalog));
	TRY(page_flame_write(&page.flame, json, "flame"));
	TRY(page_text_write_difference(json, baseline->difference));
	json_close(json, '}');
	return 0;
}

static int write_data(const struct page *page, FILE *out)
{
	struct json_writer json = { .out = out, .is_compact = true };

	fputs("<script id=\"data\" type=\"application/json\">", out);
	json_open(&json, NULL, '{');
	write_facts(&json, page);
	write_summary(&json, page->catalog);
	TRY(page_text_write_footer(&json, page->catalog, page->builder.events));
	TRY(page_text_write_incidents(&json, page->catalog, &page->analysis.incidents));
	if (page->options->baseline)
		TRY(write_baseline(&json, page->options->baseline));
	TRY(page_names_write(&json, page->catalog));
	json_open(&json, "functions", '[');
	vec_for_each(totals, &page->analysis.functions)
		write_function(&json, page->catalog, totals);
	json_close(&json, ']');
	TRY(page_flame_write(&page->flame, &json, "flame"));
	TRY(page_flame_write(&page->flame_by_thread, &json, "flameByThread"));
	json_close(&json, '}');
	fputs("</script>\n<script id=\"lanes\" type=\"text/plain\">", out);
	page_lanes_write(&page->lanes, out);
	fputs("</script>", out);
	return 0;
}

int page_write(struct conversion *conversion, const struct page_options *options)
{
	CLEANUP(page_deinit)
	struct page page = { .options = options, .catalog = conversion->catalog };
	const char *place = strstr(viewer_page, DATA_PLACE);

	TRY(add_up_calls(&page, conversion));
	TRY(fill_lanes(&page, conversion));
	if (options->filter)
		filter_incidents(options->filter, page.catalog, &page.analysis.incidents);
	fwrite(viewer_page, 1, (size_t)(place - viewer_page), conversion->out);
	TRY(write_data(&page, conversion->out));
	fputs(place + strlen(DATA_PLACE), conversion->out);
	return 0;
}
