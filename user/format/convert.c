#include "format/convert.h"

#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "format/v2.h"
#include "trace/perfetto.h"
#include "trace/vocabulary.h"

/* Each stack is written whole, so the output grows with the square of the depth. */
#define DEEPEST_STACK 2500
#define LONGEST_IN_32_BITS (UINT32_MAX * MICROSECOND)

int writer_find(const char *name, const struct writer **found)
{
	static const struct writer *const writers[] = { &v2d_writer,	 &v2a_writer,
							&classic_writer, &streaming_writer,
							&chrome_writer,	 &pprof_writer,
							&folded_writer };

	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		*found = writers[i];
		if (strcasecmp(name, writers[i]->name) == 0)
			return 0;
	}
	return fail(EINVAL,
		    "'%s' is not a format to write; choose v2, v2a, classic, streaming, chrome, "
		    "pprof or folded",
		    name);
}

int conversion_fail_write(const struct conversion *conversion)
{
	return fail(errno, "cannot write %s: %s; choose another output with -o", conversion->name,
		    strerror(errno));
}

int conversion_read_stacks(struct conversion *conversion,
			   int (*write)(void *context, const struct stack_tree *tree),
			   void *context)
{
	CLEANUP(stack_tree_deinit)
	struct stack_tree tree = { .catalog = conversion->catalog,
				   .drain = write,
				   .context = context };

	TRY(conversion_read(conversion, (struct normalize_rules){ .deepest = DEEPEST_STACK },
			    stack_tree_sink(&tree)));
	return stack_tree_finish(&tree);
}

int conversion_update_summary(struct conversion *conversion, bool in_microseconds)
{
	struct trace_catalog *catalog = conversion->catalog;
	uint64_t elapsed = MAX(trace_catalog_elapsed(catalog), conversion->extent.latest);

	TRY(trace_catalog_set_text(catalog,
				   in_microseconds ? KEY_ELAPSED : KEY_ELAPSED_MICROSECONDS, NULL));
	TRY(trace_catalog_set_number(catalog,
				     in_microseconds ? KEY_ELAPSED_MICROSECONDS : KEY_ELAPSED,
				     elapsed / (in_microseconds ? MICROSECOND : 1)));
	if (catalog->clock == CLOCK_IS_CPU)
		log_info("this trace has only CPU time, so threads do not line up, and Perfetto "
			 "opens it only as v2 or chrome");
	TRY(trace_catalog_set_text(catalog, KEY_CLOCK, trace_clock_name(catalog->clock)));
	TRY(trace_catalog_set_number(catalog, KEY_RECORDS, conversion->extent.events));
	if (!trace_catalog_text(catalog, KEY_OVERFLOW))
		TRY(trace_catalog_add_text(catalog, KEY_OVERFLOW, "false"));
	if (!trace_catalog_text(catalog, KEY_VM))
		TRY(trace_catalog_add_text(catalog, KEY_VM, "art"));
	if (catalog->has_made_up_times)
		TRY(trace_catalog_set_text(catalog, KEY_MADE_UP_TIMES, "true"));
	return catalog->truncated ? trace_catalog_set_text(catalog, KEY_WAS_CUT_OFF, "true") : 0;
}

int conversion_fit_microseconds(struct conversion *conversion, const char *format, uint64_t *origin)
{
	struct trace_catalog *catalog = conversion->catalog;
	struct trace_extent *extent = &conversion->extent;
	uint64_t elapsed = MAX(trace_catalog_elapsed(catalog), extent->latest);

	*origin = extent->latest > LONGEST_IN_32_BITS ? extent->earliest / MICROSECOND * MICROSECOND
						      : 0;
	if (MAX(extent->latest - *origin, extent->latest_cpu) > LONGEST_IN_32_BITS)
		return fail(ERANGE,
			    "%s holds times up to 71 minutes, and this trace has %s; choose a part "
			    "with --since and --until, or write v2",
			    format, TIME_TEXT(MAX(extent->latest - *origin, extent->latest_cpu)));
	if (*origin)
		log_info("times now count from the first event, %s into the trace",
			 TIME_TEXT(*origin));
	if (extent->has_nanoseconds)
		log_info("%s holds whole microseconds, so times are rounded down", format);
	extent->latest -= *origin;
	/* A reader takes a greater length to mean that times may have wrapped. */
	if (elapsed - *origin > LONGEST_IN_32_BITS)
		log_info("the trace now ends after 71 minutes, and so do calls that have no exit");
	return trace_catalog_set_number(catalog, KEY_ELAPSED,
					MIN(elapsed - *origin, LONGEST_IN_32_BITS));
}

static int write_v2(struct conversion *conversion)
{
	struct normalize_rules rules = { .keeps_all_orphans = true, .groups_threads = true };
	AUTO(v2_writer) writer = NULL;

	TRY(conversion_measure(conversion, rules));
	TRY(conversion_update_summary(conversion, false));
	TRY(v2_writer_create(conversion->out, conversion->name, conversion->catalog, &writer));
	TRY(conversion_read(conversion, rules, v2_writer_sink(writer)));
	return v2_writer_finish(writer);
}

const struct writer v2d_writer = {
	.name = "v2", .write = write_v2, .needs_times = true, .is_perfetto_timeline = true
};

int convert(const struct writer *writer, struct conversion *conversion)
{
	char warning[PERFETTO_WARNING_SIZE];

	TRY(writer->write(conversion));
	if (writer->is_perfetto_timeline && perfetto_depth_warning(conversion->max_depth, warning))
		log_info("%s", warning);
	return fflush(conversion->out) != 0 || ferror(conversion->out)
		       ? conversion_fail_write(conversion)
		       : 0;
}
