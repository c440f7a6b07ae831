#include "report/difference.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"

static const struct {
	const char *key, *words;
} bases[] = {
	[BASIS_WHOLE_RUNS] = { "whole-runs", NULL },
	[BASIS_CALLS] = { "calls", "calls" },
	[BASIS_REQUESTS] = { "requests", "requests" },
	[BASIS_LENGTH] = { "length", "length" },
};

static uint64_t whole_ns(double ns)
{
	return (uint64_t)MIN(fabs(ns) + 0.5, (double)INT64_MAX / 2);
}

static void print_change(struct line_writer *out, const struct change *change, bool shows_calls)
{
	double gain = change->after_ns - change->before_ns;
	char signed_gain[40];

	snprintf(signed_gain, sizeof(signed_gain), "%c%s", gain < 0 ? '-' : '+',
		 TIME_TEXT(whole_ns(gain)));
	line_add(out, "  %10s  %9s", signed_gain, TIME_TEXT(whole_ns(change->before_ns)));
	line_add(out, "  %9s  ", TIME_TEXT(whole_ns(change->after_ns)));
	row_begin_name(out, 0);
	line_add(out, "%s", change->name);
	row_begin_notes(out);
	if (shows_calls)
		line_add(out, "  (%" PRIu64 " call%s, then %" PRIu64 ")", change->calls_before,
			 plural(change->calls_before), change->calls_after);
	if (!change->is_conclusive) {
		line_set_style(out, STYLE_INFERRED);
		line_add(out, "  (may be chance)");
	}
	line_end(out);
}

static void print_remarks(struct line_writer *out, const struct difference *difference)
{
	if (!difference->conclusive)
		line_print(
			out,
			"Too little data to tell, or nothing changed: chance would explain every "
			"difference. Record for longer, under the same load.");
	if (difference->modes_differ)
		line_print(out,
			   "warning: the two were recorded in different modes, which alone changes "
			   "these times; record both in the same way.");
	if (difference->unmatched)
		line_print(out,
			   "%zu function%s with no name could not be matched; record with debug "
			   "symbols.",
			   difference->unmatched, plural(difference->unmatched));
}

static void print_basis(struct line_writer *out, const struct difference *difference)
{
	if (bases[difference->basis].words)
		line_print(out,
			   "The times before are multiplied by %.3g, the ratio of the traces' %s.",
			   difference->scale, bases[difference->basis].words);
}

void difference_print_caveats(struct line_writer *out, const struct difference *difference)
{
	print_basis(out, difference);
	print_remarks(out, difference);
}

int difference_print(FILE *stream, const struct difference *difference, size_t max_rows)
{
	CLEANUP(line_writer_deinit) struct line_writer out = { 0 };
	size_t count = difference->changes.count;

	TRY(line_writer_init(&out, stream));
	line_print_heading(&out, "Own time by function, the largest change first");
	print_basis(&out, difference);
	line_print(&out, "  %10s  %9s  %9s  function", "change", "before", "after");
	for (size_t i = 0; i < MIN(count, max_rows); i++)
		print_change(&out, &difference->changes.items[i], difference->has_every_call);
	if (count > max_rows)
		line_print(&out, "  ... %zu more, which --top or --json lists", count - max_rows);
	print_remarks(&out, difference);
	return line_writer_finish(&out);
}

static void write_change(struct json_writer *json, const struct change *change)
{
	uint64_t before = whole_ns(change->before_ns), after = whole_ns(change->after_ns);

	json_open(json, NULL, '{');
	json_text(json, "name", change->name);
	json_unsigned(json, "before_ns", before);
	json_unsigned(json, "after_ns", after);
	json_signed(json, "change_ns", (int64_t)after - (int64_t)before);
	json_unsigned(json, "calls_before", change->calls_before);
	json_unsigned(json, "calls_after", change->calls_after);
	json_bool(json, "conclusive", change->is_conclusive);
	json_close(json, '}');
}

/* The keys are a promise to scripts: add some, and never change one. */
void difference_write_json(struct json_writer *json, const char *key,
			   const struct difference *difference)
{
	json_open(json, key, '{');
	json_text(json, "basis", bases[difference->basis].key);
	json_decimal(json, "scale", difference->scale);
	json_bool(json, "conclusive", difference->conclusive);
	json_bool(json, "modes_differ", difference->modes_differ);
	json_unsigned(json, "unmatched", difference->unmatched);
	json_open(json, "functions", '[');
	vec_for_each(change, &difference->changes)
		write_change(json, change);
	json_close(json, ']');
	json_close(json, '}');
}
