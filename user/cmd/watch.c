#include "watch/watch.h"

#include <stddef.h>
#include <string.h>

#include "base/procfs.h"
#include "base/units.h"
#include "cmd/target_options.h"

#define DEFAULT_DIRECTORY "tracer-incidents"
#define DEFAULT_MAX_SIZE (UINT64_C(1) << 30)
#define SMALLEST_MAX_SIZE (64U << 10)
#define DEFAULT_THRESHOLD (10 * MILLISECOND)
#define SMALLEST_THRESHOLD MILLISECOND
#define SHORTEST_TOKEN 8

struct watch_settings {
	struct target_settings target;
	struct watch_options watch;
	const char *otlp;
	char token[1024];
};

static struct watch_options *options_of(void *settings)
{
	return &((struct watch_settings *)settings)->watch;
}

static int set_threshold(void *settings, const char *value)
{
	uint64_t *threshold = &options_of(settings)->recording.threshold_ns;

	options_of(settings)->learns = false;
	TRY(units_parse_threshold(value, threshold));
	return *threshold >= SMALLEST_THRESHOLD
		       ? 0
		       : fail(ERANGE, "'%s' is too short for a watch; give 1ms or more", value);
}

static int set_duration(void *settings, const char *value)
{
	return strcasecmp(value, "forever") == 0
		       ? 0
		       : units_parse_duration(value, &options_of(settings)->recording.duration_ns);
}

static int set_directory(void *settings, const char *value)
{
	options_of(settings)->store.path = value;
	return *value ? 0 : fail(EINVAL, "the name is empty; give that of a directory");
}

static int set_max_size(void *settings, const char *value)
{
	uint64_t *bytes = &options_of(settings)->store.max_bytes;

	TRY(units_parse_size(value, bytes));
	return *bytes >= SMALLEST_MAX_SIZE
		       ? 0
		       : fail(ERANGE, "'%s' leaves no room for traces; give 64k or more", value);
}

static int set_listen(void *settings, const char *value)
{
	options_of(settings)->listen = value;
	return 0;
}

/* An editor may have added a byte order mark, and a line ending. */
static int read_token(void *context, const char *path)
{
	struct watch_settings *settings = context;
	ssize_t length = procfs_read(path, settings->token, sizeof(settings->token));
	char *token = settings->token + strspn(settings->token, "\xef\xbb\xbf \t\r\n");

	if (length < 0)
		return fail((int)-length, "cannot read %s: %s; name a file that holds the token",
			    path, strerror((int)-length));
	token[strcspn(token, " \t\r\n")] = '\0';
	settings->watch.token = token;
	return strlen(token) >= SHORTEST_TOKEN
		       ? 0
		       : fail(EINVAL,
			      "the token in %s is under %d characters; put a longer word there",
			      path, SHORTEST_TOKEN);
}

static int set_otlp(void *settings, const char *value)
{
	((struct watch_settings *)settings)->otlp = value;
	return 0;
}

static int add_context(void *settings, const char *value)
{
	return options_add_context(&options_of(settings)->recording, value);
}

#define SWITCH(function, field)                                                                    \
	static int function(void *settings, const char *value)                                     \
	{                                                                                          \
		(void)value;                                                                       \
		options_of(settings)->field = true;                                                \
		return 0;                                                                          \
	}

SWITCH(set_json, as_json)
SWITCH(set_requests, recording.keeps_requests)
SWITCH(set_export_requests, exports_requests)
SWITCH(set_no_children, recording.no_children)

static const struct option_spec pid_options[] = { { "pid", 'p', "PID", PID_HELP, add_pids },
						  { 0 } };

static const struct option_spec options[] = {
	{ "threshold", 't', "TIME", "keep all work this slow (unusual work of 10ms)",
	  set_threshold },
	{ "dir", 0, "DIR", "where traces go (" DEFAULT_DIRECTORY ")", set_directory },
	{ "max-size", 0, "SIZE", "the oldest traces give way at this size (1GiB)", set_max_size },
	{ "json", 0, NULL, "print each incident as a line of JSON", set_json },
	{ "requests", 0, NULL, "keep the request that slow work was serving", set_requests },
	{ "context", 0, "SYMBOL", "also keep this global string; repeatable", add_context },
	{ "listen", 0, "HOST:PORT", "serve metrics and incidents; :PORT is loopback", set_listen },
	{ "token-file", 0, "FILE", "a secret that all but the metrics then need", read_token },
	{ "otlp", 0, "URL", "send incidents as spans, over OTLP/HTTP", set_otlp },
	{ "export-requests", 0, NULL, "let requests out by --listen and --otlp",
	  set_export_requests },
	{ "duration", 'd', "TIME", "stop after this long (forever)", set_duration },
	{ "no-children", 0, NULL, "do not watch child processes", set_no_children },
	{ 0 },
};

static int complete(struct watch_settings *settings, const struct operands *operands)
{
	struct target_settings *target = &settings->target;
	struct watch_options *watch = &settings->watch;
	struct recording_options *recording = &watch->recording;

	if (operands->count)
		return fail(EINVAL,
			    "a watch launches nothing, and '%s' is no option; name the program "
			    "with --name",
			    operands->items[0]);
	if (!target->pid && !target->selectors.list.count)
		return fail(EINVAL, "no target was named; use -p, --name, --cgroup, --unit, "
				    "--container or --pod");
	if (target->pid)
		TRY(vec_push(&target->more_pids.list, target->pid));
	recording->more_targets = target->more_pids;
	recording->selectors = target->selectors;
	recording->keeps_requests |= watch->exports_requests;
	options_forgo_probes(recording);
	options_default_context(recording);
	watch->store.is_private = options_keep_data(recording);
	watch->otlp.exports_requests = watch->exports_requests;
	return otlp_settings_read(&watch->otlp, settings->otlp);
}

static int run(int count, char **arguments)
{
	char command_line[1024] = "tracer ";
	struct watch_settings settings = { .watch = {
						   .recording = { .is_watch = true,
								  .duration_ns = FOREVER,
								  .threshold_ns = DEFAULT_THRESHOLD,
								  .command_line = command_line },
						   .store = { .path = DEFAULT_DIRECTORY,
							      .max_bytes = DEFAULT_MAX_SIZE,
							      .owner = invoker_find() },
						   .learns = true } };

	command_join_arguments(arguments, strchr(command_line, '\0'),
			       sizeof(command_line) - strlen(command_line));

	struct operands operands = command_parse(&watch_command, count, arguments, &settings);
	int status = complete(&settings, &operands) < 0 ? command_failed(STATUS_USAGE)
		     : watch_run(&settings.watch) < 0	? command_failed(STATUS_FAILED)
							: STATUS_OK;

	otlp_settings_deinit(&settings.watch.otlp);
	selectors_deinit(&settings.target.selectors);
	vec_free(&settings.target.more_pids.list);
	return status;
}

const struct command watch_command = {
	.name = "watch",
	.usage = "tracer watch [OPTIONS] TARGET...",
	.summary = "Stay on, across restarts, and keep only what was slow.",
	.examples = "sudo tracer watch --name redis-server\n"
		    "sudo tracer watch --unit 'postgresql*' --requests -t 100ms --json\n"
		    "sudo tracer watch --cgroup system.slice --listen :9464",
	.groups = { { pid_options, offsetof(struct watch_settings, target) },
		    { selector_options, offsetof(struct watch_settings, target) },
		    { options, 0 } },
	.run = run,
};
