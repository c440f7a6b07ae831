/* Each sample, cut at every offset, gives the events that are whole and never one of its own. */
#include <glob.h>
#include <limits.h>

#include "files.h"

/* A shorter file holds no whole header, or too little Base64 to tell from a word. */
#define LONGEST_REFUSED 31

TestSuite(cut_off, .timeout = 120);

static void assert_events_begin_alike(const struct held_trace *part, const struct held_trace *whole,
				      const char *where)
{
	cr_assert_leq(part->events.count, whole->events.count, "%s", where);
	for (size_t i = 0; i < part->events.count; i++) {
		const struct trace_event *got = &part->events.items[i].event,
					 *wanted = &whole->events.items[i].event;
		/* Layout C has its unit in the summary, and without that tracer says that it
		 * guesses. */
		bool has_unit = strcmp(part->catalog.format, "v2c") != 0;

		if (got->action != wanted->action ||
		    (got->time != wanted->time && (has_unit || got->time != wanted->time * 1000)))
			cr_assert_fail("%s: event %zu differs", where, i);
	}
}

/* A dump has no mark at its end, so a cut between its blocks can go unseen. */
static bool must_know_of_cut(const struct held_trace *part, const struct held_trace *whole)
{
	return !strstr(whole->catalog.format, "dump") ||
	       (part->events.count && part->events.count < whole->events.count);
}

static void cut_everywhere(const char *path)
{
	AUTO_FCLOSE FILE *stream = fopen(path, "r");
	AUTO_FREE struct bytes file = read_all(stream);
	CLEANUP(held_trace_deinit) struct held_trace whole = { 0 };
	size_t most = 0;

	cr_assert(read_bytes(file, &whole) == 0 && whole.events.count == 4 &&
			  !whole.catalog.truncated,
		  "%s", path);
	for (size_t size = 1; size < file.count; size++) {
		CLEANUP(held_trace_deinit) struct held_trace part = { 0 };
		char where[PATH_MAX];

		snprintf(where, sizeof(where), "%s at %zu", path, size);
		if (read_bytes((struct bytes){ file.items, size }, &part) < 0) {
			cr_assert_leq(size, LONGEST_REFUSED, "%s: %s", where, error_message());
			continue;
		}
		if ((!part.catalog.truncated && must_know_of_cut(&part, &whole)) ||
		    part.events.count < most)
			cr_assert_fail("%s: %zu events after %zu, and truncated is %d", where,
				       part.events.count, most, part.catalog.truncated);
		assert_events_begin_alike(&part, &whole, where);
		most = part.events.count;
	}
	cr_assert_geq(most, 3, "%s", path);
}

static void cut_samples(const char *names, size_t count)
{
	char pattern[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/%s", getenv("SAMPLES"), names);
	cr_assert_eq(glob(pattern, GLOB_BRACE, NULL, &found), 0, "nothing matches %s", pattern);
	cr_assert_eq(found.gl_pathc, count);
	for (size_t i = 0; i < count; i++)
		cut_everywhere(found.gl_pathv[i]);
	globfree(&found);
}

Test(cut_off, classic_and_streaming)
{
	cut_samples("whole/{classic,streaming}*", 6);
}

Test(cut_off, v2)
{
	cut_samples("whole/v2*", 9);
}

Test(cut_off, dumps_and_strings)
{
	cut_samples("{whole/dump*,text/string,text/string-wrapped}", 4);
}
