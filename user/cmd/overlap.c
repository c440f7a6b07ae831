#include "cmd/overlap.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "control/client.h"

/* A recording answers once it has attached. */
#define PATIENCE (120 * SECOND)

void output_path_in_full(const char *path, char full[PATH_MAX])
{
	char copy[PATH_MAX], directory[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	if (strcmp(path, "-") == 0)
		snprintf(full, PATH_MAX, "the standard output of tracer %d", getpid());
	else if (!realpath(path, full))
		snprintf(full, PATH_MAX, "%s/%s", realpath(dirname(copy), directory) ?: "?",
			 strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

/* In order and once each, as neither order nor repetition changes what they choose. */
static void describe_globs(FILE *out, const char *option, const struct globs *globs)
{
	fprintf(out, "\n--%s%s", option, globs->list.count ? "" : " not given");
	for (const char *last = "", *next;; last = next) {
		next = NULL;
		vec_for_each(glob, &globs->list)
			next = strcmp(*glob, last) > 0 && (!next || strcmp(*glob, next) < 0) ? *glob
											     : next;
		if (!next)
			return;
		fprintf(out, " '%s'", next);
	}
}

static void describe_selection(FILE *out, const struct target_settings *target)
{
	const struct selection *selection = &target->selection;

	describe_globs(out, "function", &selection->functions);
	describe_globs(out, "exclude", &selection->excluded);
	describe_globs(out, "module", &selection->modules);
	describe_globs(out, "keep", &selection->kept);
	describe_globs(out, "args", &selection->with_arguments);
	fprintf(out, "\n--exits %s\n--span%s", exits_name(target->exits),
		selection->spans.count ? "" : " not given");
	vec_for_each(span, &selection->spans)
		fprintf(out, " %s=%s,%s", span->name, span->begin, span->end);
}

static void describe_number(FILE *out, const char *option, uint64_t number, const char *unit)
{
	if (number)
		fprintf(out, "\n--%s %" PRIu64 "%s", option, number, unit);
	else
		fprintf(out, "\n--%s not given", option);
}

void overlap_describe(const struct record_settings *settings, char text[SETTINGS_TEXT_SIZE])
{
	const struct recording_options *options = &settings->recording;
	const struct {
		const char *option;
		bool is_on;
	} switches[] = { { "no-children", options->no_children },
			 { "no-explain", options->no_explaining },
			 { "requests", options->keeps_requests },
			 { "live", settings->is_live },
			 { "alloc-counts", options->selection->counts_allocations },
			 { "match-later", options->selection->may_match_later } };
	AUTO_FCLOSE FILE *out =
		fmemopen(memset(text, 0, SETTINGS_TEXT_SIZE), SETTINGS_TEXT_SIZE - 1, "w");
	char output[PATH_MAX];

	if (!out)
		return;
	output_path_in_full(settings->output, output);
	fprintf(out, "\n--output %s\n--threshold %.9g ms\n--clock %s\n--backend %s", output,
		(double)options->threshold_ns / MILLISECOND, trace_clock_name(options->clock),
		options->backend ? options->backend->name : "auto");
	fprintf(out, options->budget > 0 ? "\n--max-overhead %g%%" : "\n--max-overhead off",
		100 * options->budget);
	fprintf(out, "\n--probe %s", probing_name(options->probing));
	describe_number(out, "buffer", options_settings(options, 1).ring_mask + 1, "");
	describe_number(out, "max-memory", options->max_bytes, " bytes");
	describe_number(out, "max-size", options->largest_file, " bytes");
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		fprintf(out, "\n--%s %s", switches[i].option,
			switches[i].is_on ? "given" : "not given");
	fprintf(out, "\n--count%s", options->counters.count ? "" : " not given");
	for (size_t i = 0; i < options->counters.count; i++)
		fprintf(out, " %s", options->counters.kinds[i]->name);
	describe_globs(out, "context",
		       &(struct globs){ .list = { .items = (const char **)options->contexts.names,
						  .count = options->contexts.count } });
	describe_selection(out, &settings->target);
}

/* Without its line end; "" for an option that does not bear on what is recorded. */
static void find_line(const char *settings, const char *option, char *line, size_t size)
{
	char start[48];

	snprintf(start, sizeof(start), "\n--%s ", option);

	const char *found = strstr(settings, start);

	snprintf(line, size, "%.*s", found ? (int)strcspn(found + 1, "\n") : 0,
		 found ? found + 1 : "");
}

static int fail_running(const struct control_reply *running, const char *difference)
{
	char left[48] = "until it is stopped";

	if (running->left_ns != FOREVER)
		snprintf(left, sizeof(left), "for another %s", TIME_TEXT(running->left_ns));
	return fail(EBUSY,
		    "process %d is already being recorded with --%s%s%s, %s, into %s; wait for "
		    "that, or end it with 'tracer stop -p %d'",
		    running->target, running->mode, *difference ? " and " : "", difference, left,
		    running->output, running->target);
}

static int check_alike(const struct record_settings *settings, const struct operands *operands,
		       const struct control_reply *running)
{
	char own[SETTINGS_TEXT_SIZE], ours[SETTINGS_TEXT_SIZE], theirs[SETTINGS_TEXT_SIZE];

	if (settings->recording.mode != MODE_LONG_RUNNING ||
	    strcmp(running->mode, mode_name(MODE_LONG_RUNNING)) != 0)
		return fail_running(running, "");
	overlap_describe(settings, own);
	for (const struct option_spec *const *given = operands->given; *given; given++) {
		find_line(own, (*given)->name, ours, sizeof(ours));
		find_line(running->settings, (*given)->name, theirs, sizeof(theirs));
		if (strcmp(ours, theirs) != 0 && strcmp(ours, "--backend auto") != 0)
			return fail_running(running, theirs);
	}
	return 0;
}

static int extend(const struct record_settings *settings, const struct operands *operands)
{
	pid_t target = settings->target.pid;
	struct control_reply running;

	TRY(control_ask(target, (struct control_request){ .command = CONTROL_STATUS }, PATIENCE,
			&running, NULL));
	TRY(check_alike(settings, operands, &running));
	TRY(control_ask(target,
			(struct control_request){ .command = CONTROL_EXTEND,
						  .duration_ns = settings->recording.duration_ns },
			PATIENCE, &running, NULL));
	if (running.left_ns == FOREVER)
		log_info("process %d is already being recorded, now until that is stopped; the "
			 "trace will be in %s",
			 target, running.output);
	else
		log_info("process %d is already being recorded, now for another %s; the trace will "
			 "be in %s",
			 target, TIME_TEXT(running.left_ns), running.output);
	return 0;
}

int overlap_resolve(const struct record_settings *settings, const struct operands *operands)
{
	int result = settings->command ? -ENOENT : extend(settings, operands);

	return result == -ENOENT ? 0 : result ?: 1;
}
