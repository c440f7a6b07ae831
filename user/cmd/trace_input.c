#include "cmd/trace_input.h"

#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "session/output_file.h"
#include "trace/vocabulary.h"
#include "watch/merge.h"

static int add_pattern(struct patterns *patterns, const char *value)
{
	return *value ? vec_push(&patterns->list, value)
		      : fail(EINVAL, "the pattern is empty; give a name, or a glob such as 'db*'");
}

static int add_thread(void *input, const char *value)
{
	return add_pattern(&((struct trace_input *)input)->filter.threads, value);
}

static int add_function(void *input, const char *value)
{
	return add_pattern(&((struct trace_input *)input)->filter.functions, value);
}

static int add_exclusion(void *input, const char *value)
{
	return add_pattern(&((struct trace_input *)input)->filter.excluded, value);
}

static int set_since(void *input, const char *value)
{
	return units_parse_duration(value, &((struct trace_input *)input)->filter.since);
}

static int set_until(void *input, const char *value)
{
	uint64_t *until = &((struct trace_input *)input)->filter.until;

	TRY(units_parse_duration(value, until));
	return *until ? 0 : fail(EINVAL, "nothing comes before 0; give a time such as 1.5s");
}

static int set_format(void *input, const char *value)
{
	((struct trace_input *)input)->reading.format = value;
	return trace_format_check(value);
}

const struct option_spec input_options[] = {
	{ "thread", 0, "ID|GLOB", "only these threads; repeatable", add_thread },
	{ "function", 'f', "GLOB", "only these functions; repeatable", add_function },
	{ "exclude", 'x', "GLOB", "not these functions; repeatable", add_exclusion },
	{ "since", 0, "TIME", "only from this long after the start", set_since },
	{ "until", 0, "TIME", "only up to this long after the start", set_until },
	{ "format", 0, "NAME", "the file's format, if its bytes mislead (auto)", set_format },
	{ 0 },
};

static void check_usage(const struct trace_input *input, const struct operands *operands)
{
	if (operands->count > 1)
		error_set("'%s' is one file too many; name one trace", operands->items[1]);
	else if (input->filter.until && input->filter.until < input->filter.since)
		error_set("--until comes before --since; swap them");
	else
		return;
	exit(command_failed(STATUS_USAGE));
}

static int ignore_events(void *context, uint32_t thread, const struct trace_event *events,
			 size_t count)
{
	(void)context, (void)thread, (void)events, (void)count;
	return 0;
}

/* A thread or method that was never declared is known only from its records. */
static int check_filter(struct trace_input *input)
{
	int result = filter_options_check(&input->filter, &input->catalog);

	if (result != -ENOENT)
		return result;
	TRY(trace_file_read(input->file, (struct trace_sink){ .take = ignore_events }));
	return filter_options_check(&input->filter, &input->catalog);
}

/* A shell completes a directory's name with one. */
static const char *drop_last_slashes(char *path)
{
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	return path;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int trace_input_open(struct trace_input *input, const struct operands *operands)
{
	const char *path =
		operands->count ? drop_last_slashes(operands->items[0]) : DEFAULT_TRACE_PATH;
	const struct filter_options *filter = &input->filter;
	bool is_piped = strcmp(path, "-") == 0;

	check_usage(input, operands);
	if (is_piped && isatty(STDIN_FILENO))
		log_info("reading the terminal; paste a LongRunningMethods line, and end with "
			 "Ctrl-D");
	input->name = is_piped ? "standard input" : path;
	input->reading.path = is_piped ? NULL : path;
	input->reading.is_read_once &= !filter->threads.list.count && !filter->functions.list.count;
	if (!is_piped && is_directory(path))
		TRY(merge_directory(path, &input->stream));
	else
		input->stream = is_piped ? stdin : fopen(path, "re");
	if (!input->stream)
		return fail(
			errno,
			"cannot open %s: %s; name a trace, or record one with 'sudo tracer -p PID'",
			path, strerror(errno));
	TRY(trace_file_open(input->stream, input->name, &input->reading, &input->catalog,
			    &input->file));
	return check_filter(input);
}

void trace_input_deinit(struct trace_input *input)
{
	trace_file_destroy(input->file);
	trace_catalog_deinit(&input->catalog);
	filter_options_deinit(&input->filter);
	if (input->stream != stdin)
		cleanup_stream(&input->stream);
}

static void remark(const struct trace_input *input)
{
	if (input->catalog.truncated)
		log_info("%s is cut off; using what is whole", input->name);
	for (size_t i = 0; trace_file_remark(input->file, i); i++)
		log_info("%s %s", input->name, trace_file_remark(input->file, i));
	if (trace_catalog_number(&input->catalog, KEY_FORMAT) > TRACER_FORMAT_VERSION)
		log_info("%s is from a newer tracer; upgrade to be sure of reading all of it",
			 input->name);
}

int trace_input_read(struct trace_input *input, struct trace_sink sink)
{
	CLEANUP(filter_deinit) struct filter filter;

	TRY(filter_init(&filter, &input->filter, &input->catalog, sink));
	TRY(trace_file_read(input->file, filter_sink(&filter)));
	if (!input->was_read) {
		input->elapsed = trace_catalog_elapsed(&input->catalog);
		remark(input);
	}
	TRY(filter_finish(&filter, input->elapsed));
	if (!input->was_read && filter_options_choose_part(&input->filter) && !filter.events_passed)
		log_info("no event is in the chosen part; widen it%s%s",
			 input->filter.since ? ", as the trace ends at " : "",
			 input->filter.since ? TIME_TEXT(MAX(filter.latest, input->elapsed)) : "");
	input->was_read = true;
	return 0;
}

static int read_again(void *input, struct trace_sink sink)
{
	return trace_input_read(input, sink);
}

struct conversion trace_input_conversion(struct trace_input *input)
{
	return (struct conversion){ .catalog = &input->catalog,
				    .read = read_again,
				    .context = input,
				    .out = stdout,
				    .name = "standard output" };
}

bool trace_input_is_file(const struct trace_input *input, const struct stat *other)
{
	struct stat status;

	return fstat(fileno(input->stream), &status) == 0 && S_ISREG(status.st_mode) &&
	       status.st_dev == other->st_dev && status.st_ino == other->st_ino;
}

/* An input that is the output too becomes OUT.old, but one that is OUT.old would be lost. */
static int check_input_survives(const struct trace_input *input, const struct output_file *file)
{
	struct stat old;

	if (file->old_path && access(file->final_path, F_OK) == 0 &&
	    lstat(file->old_path, &old) == 0 && trace_input_is_file(input, &old))
		return fail(EEXIST,
			    "writing %s would move it over %s, which is the input; choose another "
			    "path with -o",
			    file->name, file->old_path);
	return 0;
}

static void log_written(const struct trace_input *input, const struct output_file *file)
{
	struct stat old;

	if (file->old_path && lstat(file->old_path, &old) == 0 && trace_input_is_file(input, &old))
		log_info("wrote %s; the input is now %s", file->name, file->old_path);
	else if (!file->is_standard_output)
		log_info("wrote %s", file->name);
}

int trace_input_write(struct trace_input *input, const char *path, bool is_text,
		      int (*write)(struct conversion *conversion, const void *context),
		      const void *context)
{
	CLEANUP(output_file_deinit) struct output_file file = { 0 };
	struct conversion conversion = trace_input_conversion(input);
	struct invoker invoker = invoker_find();
	struct stat output;

	if (strcmp(path, "-") == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	    trace_input_is_file(input, &output))
		return fail(EEXIST,
			    "standard output goes to %s, which is the input; name a file with -o",
			    input->name);
	if (is_text && strcmp(path, "-") == 0)
		return write(&conversion, context);
	TRY(output_file_init(&file, path, &invoker));
	TRY(check_input_survives(input, &file));
	if (trace_catalog_number(&input->catalog, KEY_PRIVATE))
		TRY(output_file_make_private(&file));
	conversion.out = file.stream;
	conversion.name = file.name;

	int result = write(&conversion, context);

	/* Unlike a recording, this output can be made again, so a partial one is not kept. */
	if (result < 0 && file.partial_path)
		unlink(file.partial_path);
	TRY(result);
	if (ferror(file.stream))
		return output_file_fail(&file, errno);
	TRY(output_file_commit(&file));
	log_written(input, &file);
	return 0;
}
