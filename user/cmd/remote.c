/* status, snapshot and stop: the commands that talk to a running recording. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/command.h"
#include "cmd/overlap.h"
#include "control/client.h"
#include "format/anr_string.h"
#include "format/trace_file.h"
#include "session/output_file.h"

#define DEFAULT_SNAPSHOT_PATH "snapshot.trace"
#define STATUS_PATIENCE (3 * SECOND)
#define PATIENCE (300 * SECOND)
#define STATUS_COLUMNS "%8s  %-15s  %-12s  %9s  %13s  %10s  %7s  %8s  "

struct remote_settings {
	pid_t pid;
	const char *output;
	bool as_base64;
};

static int set_pid(void *settings, const char *value)
{
	return parse_pid(value, &((struct remote_settings *)settings)->pid);
}

static int set_output(void *settings, const char *value)
{
	return parse_output(value, &((struct remote_settings *)settings)->output);
}

static int set_base64(void *settings, const char *value)
{
	(void)value;
	((struct remote_settings *)settings)->as_base64 = true;
	return 0;
}

static const struct option_spec pid_options[] = {
	{ "pid", 'p', "PID", "id of the traced process, not of tracer", set_pid },
	{ 0 },
};

static const struct option_spec snapshot_options[] = {
	{ "output", 'o', "FILE", "trace file, or - for stdout (" DEFAULT_SNAPSHOT_PATH ")",
	  set_output },
	{ "base64", 0, NULL, "print one Base64 line, as in an ANR report", set_base64 },
	{ 0 },
};

static struct remote_settings parse(const struct command *command, int count, char **arguments)
{
	struct remote_settings settings = { 0 };

	if (command_parse(command, count, arguments, &settings).count ||
	    (!settings.pid && command != &status_command)) {
		error_set("name the recorded process with 'tracer %s -p PID'; 'tracer status' "
			  "lists them",
			  command->name);
		exit(command_failed(STATUS_USAGE));
	}
	return settings;
}

static int ask(pid_t pid, enum control_command command, struct control_reply *reply, int *fd)
{
	return control_ask(pid, (struct control_request){ .command = command },
			   command == CONTROL_STATUS ? STATUS_PATIENCE : PATIENCE, reply, fd);
}

static void print_status(const struct control_reply *status, bool is_first)
{
	char pid[16], name[256], events[24], lost[24], overhead[16];

	snprintf(pid, sizeof(pid), "%d", status->target);
	text_escape(status->target_name, name, sizeof(name));
	snprintf(events, sizeof(events), "%" PRIu64, status->events);
	snprintf(lost, sizeof(lost), "%" PRIu64, status->lost_events);
	snprintf(overhead, sizeof(overhead), "%.1f%%", (double)status->overhead_ppm / 1e4);
	if (is_first)
		printf(STATUS_COLUMNS "output\n", "pid", "name", "mode", "elapsed", "time left",
		       "events", "lost", "overhead");
	printf(STATUS_COLUMNS, pid, name, status->mode, TIME_TEXT(status->elapsed_ns),
	       status->left_ns == FOREVER ? "until stopped" : TIME_TEXT(status->left_ns), events,
	       lost, overhead);
	text_print(stdout, status->output);
	putchar('\n');
}

static int list_recordings(void)
{
	AUTO_VEC struct pids targets = { 0 };
	struct control_reply status;
	size_t shown = 0, silent = 0;

	TRY(control_list_targets(&targets));
	vec_for_each(target, &targets.list) {
		int result = target > targets.list.items && target[-1] == *target
				     ? -ENOENT
				     : ask(*target, CONTROL_STATUS, &status, NULL);

		if (result == 0)
			print_status(&status, !shown++);
		else if (result != -ENOENT && ++silent)
			log_info("%s", error_message());
	}
	if (!shown && !silent)
		log_info("no recording%s is running", geteuid() == 0 ? "" : " of yours");
	return 0;
}

static int run_status(int count, char **arguments)
{
	pid_t pid = parse(&status_command, count, arguments).pid;
	struct control_reply status;
	int result = pid ? ask(pid, CONTROL_STATUS, &status, NULL) : list_recordings();

	if (pid && result == 0)
		print_status(&status, true);
	return command_status(result);
}

static int write_base64(int *trace_fd, FILE *out)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(anr_writer_deinit) struct anr_writer writer = { .catalog = &catalog };
	AUTO_FCLOSE FILE *trace = fdopen(take_fd(trace_fd), "r");

	if (!trace || fseek(trace, 0, SEEK_SET) < 0)
		return fail(errno, "cannot read the snapshot: %s", strerror(errno));
	TRY(trace_read(trace, "the snapshot", &catalog, anr_writer_sink(&writer)));
	return anr_writer_print(&writer, out);
}

static int check_snapshot(const struct remote_settings *settings, const char *path)
{
	struct control_reply status;
	char full[PATH_MAX];

	TRY(control_ask(settings->pid, (struct control_request){ .command = CONTROL_STATUS },
			PATIENCE, &status, NULL));
	output_path_in_full(path, full);
	if (strcmp(full, status.output) == 0 && strcmp(full, "/dev/null") != 0)
		return fail(EBUSY, "the recording itself is going to %s; name another file with -o",
			    path);
	if (settings->as_base64 && strcmp(status.mode, mode_name(MODE_LONG_RUNNING)) != 0)
		return fail(EINVAL,
			    "--base64 is for a --long-running recording, and this one is --%s; use "
			    "-o FILE",
			    status.mode);
	return 0;
}

/* We open the file, so the recording never writes where we could not. */
static int take_snapshot(const struct remote_settings *settings)
{
	const char *path = settings->output ?: settings->as_base64 ? "-" : DEFAULT_SNAPSHOT_PATH;
	bool is_printed = settings->as_base64 && strcmp(path, "-") == 0;
	CLEANUP(output_file_deinit) struct output_file file = { 0 };
	struct invoker invoker = invoker_find();
	struct control_reply reply;
	AUTO_CLOSE int trace = -1;

	TRY(check_snapshot(settings, path));
	if (!is_printed)
		TRY(output_file_init(&file, path, &invoker));
	TRY(output_file_protect_target(&file, settings->pid));
	TRY(ask(settings->pid, CONTROL_SNAPSHOT, &reply, &trace));
	if (is_printed)
		return write_base64(&trace, stdout);
	if (settings->as_base64) {
		TRY(output_file_follow_mode(&file, trace));
		TRY(write_base64(&trace, file.stream));
		TRY(output_file_commit(&file));
	} else {
		TRY(output_file_copy(&file, trace));
	}
	log_info("wrote %s", file.name);
	return 0;
}

static int run_snapshot(int count, char **arguments)
{
	struct remote_settings settings = parse(&snapshot_command, count, arguments);

	return command_status(take_snapshot(&settings));
}

static int run_stop(int count, char **arguments)
{
	struct control_reply reply;
	int result = ask(parse(&stop_command, count, arguments).pid, CONTROL_STOP, &reply, NULL);

	if (result == 0)
		log_info("stopped; the trace is in %s", reply.output);
	return command_status(result);
}

const struct command status_command = {
	.name = "status",
	.usage = "tracer status [OPTIONS]",
	.summary = "List running recordings, with their mode, time left and overhead.",
	.examples = "tracer status\n"
		    "tracer status -p 4242",
	.groups = { { pid_options, 0 } },
	.run = run_status,
};

const struct command snapshot_command = {
	.name = "snapshot",
	.usage = "tracer snapshot [OPTIONS] -p PID",
	.summary = "Save what has been recorded so far; the recording continues.",
	.examples = "tracer snapshot -p 4242 -o now.trace\n"
		    "tracer snapshot -p 4242 -o - | tracer report -",
	.groups = { { pid_options, 0 }, { snapshot_options, 0 } },
	.run = run_snapshot,
};

const struct command stop_command = {
	.name = "stop",
	.usage = "tracer stop [OPTIONS] -p PID",
	.summary = "End a recording, and wait until its trace is written.",
	.examples = "tracer stop -p 4242",
	.groups = { { pid_options, 0 } },
	.run = run_stop,
};
