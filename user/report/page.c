#include "report/page.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "report/page_flame.h"
#include "report/page_lanes.h"
#include "report/reason.h"
#include "report/report.h"
#include "trace/vocabulary.h"

#define DATA_PLACE "<!--data-->"
/* Holds any two fields of a method line. */
#define TITLE_SIZE 8320

/* The build puts it together from viewer/. */
__asm__(".pushsection .rodata\n"
	"viewer_page: .incbin \"build/generated/viewer.html\"\n"
	".byte 0\n"
	".popsection");
extern const char viewer_page[];

struct page {
	const struct page_options *options;
	const struct trace_catalog *catalog;
	struct analysis analysis;
	struct call_builder builder; /* of the first reading, which the analysis shares */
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

	page_lanes_choose(&page->lanes, page->options->most_calls, page->latest - page->earliest);
	TRY(conversion->read(conversion->context, call_builder_sink(&builder)));
	return call_builder_finish(&builder) ?: page_lanes_finish(&page->lanes);
}

static const char *kind_name(const struct trace_method *method)
{
	switch (method->kind) {
	case METHOD_GAP:
		return "gap";
	case METHOD_SAMPLED:
		return "sampled";
	case METHOD_BLOCKED:
		return "blocked";
	case METHOD_RUNNABLE:
		return "runnable";
	default:
		return strcmp(method->text.class_name, CLASS_MUTED) == 0 ? "muted" : "measured";
	}
}

/* The page shows the kind in other ways. */
static void write_title(struct json_writer *json, const struct trace_catalog *catalog,
			uint32_t index)
{
	const struct trace_method *method = &catalog->methods.items[index];
	char title[TITLE_SIZE] = "blocked in ";

	if (method->kind == METHOD_BLOCKED)
		wait_describe(method, title + strlen(title), sizeof(title) - strlen(title));
	else if (method->kind != METHOD_FUNCTION || !strcmp(method->text.class_name, CLASS_TRACER))
		snprintf(title, sizeof(title), "%s", method->text.name);
	else
		trace_method_title(catalog, index, title, sizeof(title));
	json_text(json, "title", title);
}

static void write_methods(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "methods", '[');
	for (uint32_t i = 0; i < catalog->methods.count; i++) {
		const struct trace_method *method = &catalog->methods.items[i];

		json_open(json, NULL, '{');
		write_title(json, catalog, i);
		json_text(json, "kind", kind_name(method));
		json_text(json, "name", method->text.name);
		json_text(json, "module", method->text.class_name);
		json_text(json, "signature", method->text.signature);
		json_text(json, "source", method->text.source);
		json_unsigned(json, "line", (uint64_t)MAX(method->text.line, 0));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_threads(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "threads", '[');
	for (size_t i = 0; i < catalog->threads.count; i++) {
		json_open(json, NULL, '{');
		json_text(json, "name", catalog->threads.items[i].name);
		json_unsigned(json, "id", catalog->threads.items[i].id);
		json_unsigned(json, "pid", trace_catalog_pid(catalog, i));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_functions(struct json_writer *json, const struct analysis *analysis)
{
	json_open(json, "functions", '[');
	vec_for_each(totals, &analysis->functions) {
		json_open(json, NULL, '{');
		json_unsigned(json, "method", totals->method);
		json_unsigned(json, "calls", totals->calls);
		json_unsigned(json, "inexact", totals->inexact_calls);
		json_unsigned(json, "total", totals->total_ns);
		json_unsigned(json, "self", totals->self_ns);
		json_unsigned(json, "median", totals->median_ns);
		json_unsigned(json, "p99", totals->p99_ns);
		json_unsigned(json, "longest", totals->max_ns);
		json_unsigned(json, "cpu", totals->cpu_ns);
		json_bool(json, "binned", totals->durations.is_binned);
		json_close(json, '}');
	}
	json_close(json, ']');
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

/* The lines that end the text report. A file that was cut off has lost their figures. */
static int write_account(struct json_writer *json, const struct page *page)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return fail_memory();
	if (!page->catalog->truncated)
		report_account(out, page->catalog, page->builder.events);
	if (fclose(out) != 0)
		return fail_memory();
	json_open(json, "account", '[');
	for (char *rest, *line = strtok_r(text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		json_text(json, NULL, line);
	json_close(json, ']');
	return 0;
}

static void write_facts(struct json_writer *json, const struct page *page)
{
	const struct trace_catalog *catalog = page->catalog;

	json_text(json, "title", page->options->title);
	json_text(json, "selection", page->options->selection);
	json_text(json, "clock",
		  trace_clock_name(catalog->has_made_up_times ? CLOCK_IS_NONE : catalog->clock));
	json_bool(json, "truncated", catalog->truncated);
	json_bool(json, "onlySamples", analysis_is_only_samples(&page->analysis));
	json_unsigned(json, "orphanExits", page->analysis.builder.orphan_exits);
	json_unsigned(json, "start", page->earliest);
	json_unsigned(json, "end", page->latest);
	json_unsigned(json, "boxes", page->lanes.boxes);
	json_unsigned(json, "thinned", page->lanes.thinned_calls);
	json_unsigned(json, "shortest", page->lanes.shortest);
}

static int write_data(const struct page *page, FILE *out)
{
	struct json_writer json = { .out = out, .is_compact = true };

	fputs("<script id=\"data\" type=\"application/json\">", out);
	json_open(&json, NULL, '{');
	write_facts(&json, page);
	write_summary(&json, page->catalog);
	TRY(write_account(&json, page));
	write_methods(&json, page->catalog);
	write_threads(&json, page->catalog);
	write_functions(&json, &page->analysis);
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
	fwrite(viewer_page, 1, (size_t)(place - viewer_page), conversion->out);
	TRY(write_data(&page, conversion->out));
	fputs(place + strlen(DATA_PLACE), conversion->out);
	return 0;
}
