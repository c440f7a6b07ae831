#include "report/page.h"

#include <string.h>

#include "base/base64.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "format/bytes.h"
#include "report/report.h"
#include "trace/stacks.h"
#include "trace/vocabulary.h"

#define DATA_PLACE "<!--data-->"
#define SLOWEST_LISTED 200
#define MOST_FLAME_NODES 100000

/* The build puts it together from viewer/. */
__asm__(".pushsection .rodata\n"
	"viewer_page: .incbin \"build/generated/viewer.html\"\n"
	".byte 0\n"
	".popsection");
extern const char viewer_page[];

struct shown_call {
	uint64_t start, duration;
	uint32_t thread, depth, method, flags;
};

struct page {
	struct analysis analysis;
	struct stack_tree stacks;
	int (*count_call)(void *analysis, const struct call *call);
	VEC(uint64_t) calls_by_bin;
	uint64_t all_calls;
	size_t shortest_bin; /* of the calls that are shown; only some of that one's may be */
	uint64_t room_in_shortest_bin;
	VEC(struct shown_call) calls;
};

static void page_deinit(struct page *page)
{
	analysis_deinit(&page->analysis);
	stack_tree_deinit(&page->stacks);
	vec_free(&page->calls_by_bin);
	vec_free(&page->calls);
}

static int count_call(void *context, const struct call *call)
{
	struct page *page = context;

	TRY(vec_cover(&page->calls_by_bin, duration_bin(call->duration)));
	page->calls_by_bin.items[duration_bin(call->duration)]++;
	page->all_calls++;
	return page->count_call(&page->analysis, call);
}

static int take_first_time(void *context, uint32_t thread, const struct trace_event *events,
			   size_t count)
{
	struct page *page = context;
	struct trace_sink analysis = analysis_sink(&page->analysis),
			  stacks = stack_tree_sink(&page->stacks);

	return analysis.take(analysis.context, thread, events, count)
		       ?: stacks.take(stacks.context, thread, events, count);
}

static int analyse(struct page *page, struct conversion *conversion)
{
	analysis_init(&page->analysis, conversion->catalog);
	page->count_call = page->analysis.builder.on_call;
	page->analysis.builder.on_call = count_call;
	page->analysis.builder.context = page;
	page->stacks.catalog = conversion->catalog;
	TRY(conversion->read(conversion->context,
			     (struct trace_sink){ .take = take_first_time, .context = page }));
	return analysis_finish(&page->analysis) ?: stack_tree_finish(&page->stacks);
}

static int keep_call(void *context, const struct call *call)
{
	struct page *page = context;
	size_t bin = duration_bin(call->duration);

	if (bin < page->shortest_bin || (bin == page->shortest_bin && !page->room_in_shortest_bin))
		return 0;
	page->room_in_shortest_bin -= bin == page->shortest_bin;
	return vec_push(&page->calls,
			(struct shown_call){ call->start, call->duration, call->thread, call->depth,
					     call->method, call->flags });
}

static int compare_lanes(const void *left, const void *right)
{
	const struct shown_call *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->start, b->start) ?: COMPARE(a->duration, b->duration);
}

static int gather_calls(struct page *page, struct conversion *conversion)
{
	CLEANUP(call_builder_deinit)
	struct call_builder builder = { .catalog = conversion->catalog,
					.on_call = keep_call,
					.context = page };

	page->room_in_shortest_bin = MOST_CALLS_IN_PAGE;
	page->shortest_bin = MAX(page->calls_by_bin.count, 1) - 1;
	while (page->shortest_bin &&
	       page->calls_by_bin.items[page->shortest_bin] <= page->room_in_shortest_bin)
		page->room_in_shortest_bin -= page->calls_by_bin.items[page->shortest_bin--];
	TRY(conversion->read(conversion->context, call_builder_sink(&builder)));
	TRY(call_builder_finish(&builder));
	vec_sort(&page->calls, compare_lanes);
	return 0;
}

/* A lane is a thread's calls at one depth: those two and a count, then each call's gap, duration,
 * method and flags. */
static void write_lanes(const struct page *page, FILE *out)
{
	const struct shown_call *calls = page->calls.items;
	struct base64 encoder = { .out = out };
	uint8_t bytes[4 * LONGEST_LEB];

	for (size_t first = 0, end = 0; first < page->calls.count; first = end) {
		while (end < page->calls.count && calls[end].thread == calls[first].thread &&
		       calls[end].depth == calls[first].depth)
			end++;
		base64_put(
			&encoder, bytes,
			put_uleb(put_uleb(put_uleb(bytes, calls[first].thread), calls[first].depth),
				 end - first));
		for (size_t i = first; i < end; i++) {
			uint8_t *at = put_uleb(
				put_uleb(bytes,
					 calls[i].start - (i > first ? calls[i - 1].start : 0)),
				calls[i].duration);

			base64_put(&encoder, bytes,
				   put_uleb(put_uleb(at, calls[i].method),
					    calls[i].flags & (CALL_INEXACT | CALL_UNWOUND)));
		}
	}
	base64_finish(&encoder);
}

static void write_numbers(struct json_writer *json, const uint64_t *numbers, size_t count)
{
	json_open(json, NULL, '[');
	for (size_t i = 0; i < count; i++)
		json_unsigned(json, NULL, numbers[i]);
	json_close(json, ']');
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Each stack's number, parent, method, total time and calls. Of very many, the largest. */
static int write_flame(struct json_writer *json, const struct stack_tree *tree)
{
	size_t count = tree->nodes.count;
	AUTO_FREE uint64_t *totals = calloc(2 * count, sizeof(*totals));

	if (!totals)
		return fail_memory();
	for (size_t i = count; i-- > 1;)
		totals[tree->nodes.items[i].parent] += totals[i] += tree->nodes.items[i].self_ns;
	qsort(memcpy(totals + count, totals, count * sizeof(*totals)), count, sizeof(*totals),
	      compare_sizes);
	json_open(json, "flame", '[');
	for (size_t i = 1; i < count; i++) {
		const struct stack_node *node = &tree->nodes.items[i];

		if (totals[i] > (count > MOST_FLAME_NODES ? totals[count + MOST_FLAME_NODES] : 0))
			write_numbers(json,
				      (uint64_t[]){ i, node->parent, node->method, totals[i],
						    node->calls },
				      5);
	}
	json_close(json, ']');
	return 0;
}

static void write_names(struct json_writer *json, const struct trace_catalog *catalog)
{
	static const char *const kinds[] = { [METHOD_GAP] = "gap",
					     [METHOD_SAMPLED] = "sampled",
					     [METHOD_BLOCKED] = "blocked",
					     [METHOD_RUNNABLE] = "runnable",
					     [METHOD_NOTE] = NULL };
	char title[8192];

	json_open(json, "methods", '[');
	for (uint32_t i = 0; i < catalog->methods.count; i++) {
		const struct trace_method *method = &catalog->methods.items[i];

		trace_method_title(catalog, i, title, sizeof(title));
		json_open(json, NULL, '{');
		json_text(json, "title", title);
		json_text(json, "kind", kinds[method->kind] ?: "measured");
		json_text(json, "module", method->text.class_name);
		json_text(json, "signature", method->text.signature);
		json_text(json, "source", method->text.source);
		json_unsigned(json, "line", (uint64_t)MAX(method->text.line, 0));
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "threads", '[');
	vec_for_each(thread, &catalog->threads) {
		snprintf(title, sizeof(title), "%s (%u)", thread->name, thread->id);
		json_text(json, NULL, title);
	}
	json_close(json, ']');
}

static void write_tables(struct json_writer *json, const struct analysis *analysis)
{
	enum method_kind wanted =
		analysis_is_only_samples(analysis) ? METHOD_SAMPLED : METHOD_FUNCTION;
	size_t listed = 0;

	json_open(json, "functions", '[');
	vec_for_each(totals, &analysis->functions)
		write_numbers(json,
			      (uint64_t[]){ totals->method, totals->calls, totals->total_ns,
					    totals->self_ns, totals->median_ns, totals->p99_ns,
					    totals->max_ns, totals->inexact_calls },
			      8);
	json_close(json, ']');
	json_open(json, "slowest", '[');
	vec_for_each(call, &analysis->longest)
		if (analysis->catalog->methods.items[call->method].kind == wanted &&
		    !(call->flags & CALL_STILL_RUNNING) && listed++ < SLOWEST_LISTED)
			write_numbers(json,
				      (uint64_t[]){ call->method, call->thread, call->depth,
						    call->start, call->duration,
						    call->flags & CALL_INEXACT },
				      6);
	json_close(json, ']');
}

static int write_data(const struct page *page, const char *title, FILE *out)
{
	const struct trace_catalog *catalog = page->analysis.catalog;
	struct json_writer json = { .out = out, .is_compact = true };

	fputs("<script id=\"data\" type=\"application/json\">", out);
	json_open(&json, NULL, '{');
	json_text(&json, "title", title);
	json_text(&json, "clock",
		  trace_clock_name(catalog->has_made_up_times ? CLOCK_IS_NONE : catalog->clock));
	json_bool(&json, "truncated", catalog->truncated);
	json_unsigned(&json, "lost", trace_catalog_number(catalog, KEY_LOST));
	json_unsigned(&json, "calls", page->all_calls);
	json_unsigned(&json, "shown", page->calls.count);
	json_unsigned(&json, "shortest", duration_bin_start(page->shortest_bin + 1));
	write_names(&json, catalog);
	write_tables(&json, &page->analysis);
	TRY(write_flame(&json, &page->stacks));
	json_close(&json, '}');
	fputs("</script>\n<script id=\"lanes\" type=\"text/plain\">", out);
	write_lanes(page, out);
	fputs("</script>", out);
	return 0;
}

int page_write(struct conversion *conversion, const char *title)
{
	CLEANUP(page_deinit) struct page page = { 0 };
	const char *place = strstr(viewer_page, DATA_PLACE);

	TRY(analyse(&page, conversion));
	TRY(gather_calls(&page, conversion));
	fwrite(viewer_page, 1, (size_t)(place - viewer_page), conversion->out);
	TRY(write_data(&page, title, conversion->out));
	fputs(place + strlen(DATA_PLACE), conversion->out);
	return 0;
}
