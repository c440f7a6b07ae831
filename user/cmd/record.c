/* The command without a name: joins a recording to its file and its closing report. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/picker.h"
#include "cmd/record_options.h"
#include "format/v2.h"
#include "kernel/privileges.h"
#include "record/output_file.h"
#include "report/report.h"
#include "symbols/process.h"

/* Below this, probes alone can make any call slow. */
#define BRIEF_CALL_TIME (10 * MICROSECOND)

struct session {
	const struct record_settings *settings;
	struct output_file output;
	struct stop_signals signals;
	struct target target;
	struct image *image;
	struct plan *plan;
	struct trace_catalog catalog;
	struct analysis analysis;
	struct v2_writer *writer;
	struct recording *recording;
	/* The first failure after which there is still something to report. */
	int failure;
	char failure_message[ERROR_MESSAGE_SIZE];
	bool write_failed;
};

static void session_deinit(struct session *session)
{
	recording_destroy(session->recording);
	v2_writer_destroy(session->writer);
	analysis_deinit(&session->analysis);
	trace_catalog_deinit(&session->catalog);
	plan_destroy(session->plan);
	image_destroy(session->image);
	target_deinit(&session->target);
	stop_signals_deinit(&session->signals);
	output_file_deinit(&session->output);
}

static int note_failure(struct session *session, int result)
{
	if (result < 0 && !session->failure) {
		session->failure = result;
		snprintf(session->failure_message, sizeof(session->failure_message), "%s",
			 error_message());
	}
	return result;
}

/* The report gets every event even if the file cannot, so a full disk does not cost the answer. */
static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct session *session = context;
	struct trace_sink file = v2_writer_sink(session->writer),
			  report = analysis_sink(&session->analysis);

	if (!session->write_failed &&
	    note_failure(session, file.take(file.context, thread, events, count)) < 0) {
		session->write_failed = true;
		session->recording->stop_requested = true;
	}
	return report.take(report.context, thread, events, count);
}

static int open_target(struct session *session, const struct invoker *invoker)
{
	const struct record_settings *settings = session->settings;
	struct launch_options launch = { .arguments = settings->command,
					 .user = settings->as_root ? (struct invoker){ 0 }
								   : *invoker,
					 .signal_mask = &session->signals.original_mask,
					 .output_to_errors = session->output.is_standard_output };

	if (settings->command)
		return target_init_launched(&session->target, &launch);
	return target_init_running(&session->target, settings->target.pid);
}

static int fail_all_skipped(const struct plan *plan)
{
	const struct planned_function *first = plan->functions.items;
	struct function_name name;

	planned_function_name(first, &name);
	return fail(ENOEXEC,
		    "no chosen function can be traced (%s: %s); choose others, which 'tracer list' "
		    "shows",
		    name.name, skip_reason(first->skip));
}

static int prepare(struct session *session)
{
	const struct record_settings *settings = session->settings;
	struct plan_options planning = { .selection = &settings->target.selection,
					 .exits = settings->target.exits,
					 .only_slow_calls = settings->recording.threshold_ns >=
							    BRIEF_CALL_TIME };
	struct recording_options options = settings->recording;
	struct invoker invoker = invoker_find();

	if (!settings->command)
		TRY(process_check(settings->target.pid));
	TRY(privileges_check());
	TRY(backend_choose(options.backend, &options.backend));
	TRY(output_file_init(&session->output, settings->output, &invoker));
	TRY(stop_signals_init(&session->signals));
	TRY(open_target(session, &invoker));
	TRY(image_create_from_process(session->target.pid, &session->image));
	TRY(plan_create(session->image, &planning, &session->plan));
	if (!plan_traced_count(session->plan) && !settings->target.selection.may_match_later)
		return fail_all_skipped(session->plan);
	TRY(v2_writer_create(session->output.stream, session->output.name, &session->catalog,
			     &session->writer));
	return recording_create(&options, session->plan, &session->catalog,
				(struct trace_sink){ .take = take_events, .context = session },
				&session->recording);
}

/* Printed once the probes are live, so a script can wait for it. */
static void announce(const struct session *session)
{
	const struct recording_options *options = &session->settings->recording;
	size_t functions = session->recording->functions_traced;
	struct process_stat stat = { .name = "?" };
	char what[96], until[64];

	if (options->mode == MODE_LONG_RUNNING)
		snprintf(what, sizeof(what), "calls of at least %s",
			 TIME_TEXT(options->threshold_ns));
	else
		snprintf(what, sizeof(what), "every call (the newest %zu events per thread)",
			 (size_t)session->recording->programs->config.settings.ring_mask + 1);
	if (options->duration_ns != FOREVER)
		snprintf(until, sizeof(until), "for %s", TIME_TEXT(options->duration_ns));
	else
		snprintf(until, sizeof(until), "until it exits or you press Ctrl-C");
	process_read_stat(session->target.pid, &stat);
	log_info("recording %s in %zu function%s of %s (pid %d), %s", what, functions,
		 plural(functions), stat.name, session->target.pid, until);
}

static int print_report(struct session *session)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *buffer = open_memstream(&text, &size);

	if (!buffer)
		return fail_memory();

	/* In one piece, as standard error is unbuffered and the command may be writing to it too.
	 */
	int result = report_text(buffer, &session->analysis, DEFAULT_TREES);

	if (fclose(buffer) == 0)
		fprintf(stderr, "\n%s", text);
	return result;
}

static int record(struct session *session)
{
	TRY(prepare(session));
	TRY(recording_start(session->recording, &session->target, session->signals.fd));
	announce(session);
	note_failure(session,
		     recording_run(session->recording, &session->target, &session->signals));
	note_failure(session, recording_stop(session->recording));
	TRY(recording_finish(session->recording));

	bool is_saved = !session->write_failed &&
			note_failure(session, v2_writer_finish(session->writer)) == 0 &&
			note_failure(session, output_file_commit(&session->output)) == 0;

	TRY(analysis_finish(&session->analysis));
	TRY(print_report(session));
	if (is_saved)
		log_info("wrote %s", session->output.name);
	return session->failure ? fail(-session->failure, "%s", session->failure_message) : 0;
}

static int run_session(const struct record_settings *settings)
{
	CLEANUP(session_deinit)
	struct session session = { .settings = settings,
				   .signals = { .fd = -1 },
				   .target = { .pidfd = -1,
					       .failure_status = STATUS_TRACER_FAILED } };

	analysis_init(&session.analysis, &session.catalog);

	int status = record(&session) == 0
			     ? STATUS_OK
			     : command_failed(settings->command ? session.target.failure_status
								: STATUS_FAILED);

	if (!settings->command || !session.target.pid || session.target.is_held)
		return status;
	recording_destroy(TAKE(session.recording));

	int command_exit = target_wait(&session.target, &session.signals);

	return status ?: command_exit;
}

static void join_arguments(char **arguments, char *out, size_t size)
{
	for (size_t used = 0; *arguments && used < size; arguments++)
		used += (size_t)snprintf(out + used, size - used, "%s%s", used ? " " : "",
					 *arguments);
}

static int choose_target_and_run(struct record_settings *settings)
{
	if (settings->command || settings->target.pid)
		return run_session(settings);
	if (!picker_has_terminal()) {
		error_set("no target was named; use 'tracer -p PID' for a running process, or "
			  "'tracer -- COMMAND' to launch one");
		return command_failed(STATUS_USAGE);
	}
	if (privileges_check() < 0 || picker_choose(&settings->target.pid) < 0)
		return command_failed(STATUS_FAILED);
	return run_session(settings);
}

static int run(int count, char **arguments)
{
	char command_line[1024] = "";
	struct record_settings settings = { .recording.command_line = command_line };

	join_arguments(arguments, command_line, sizeof(command_line));

	struct operands operands = command_parse(&record_command, count, arguments, &settings);
	int status = record_settings_complete(&settings, &operands) < 0
			     ? command_failed(STATUS_USAGE)
			     : choose_target_and_run(&settings);

	selection_deinit(&settings.target.selection);
	return status;
}

const struct command record_command = {
	.usage = "tracer [MODE] [OPTIONS] -p PID\n"
		 "tracer [MODE] [OPTIONS] -- COMMAND [ARG...]",
	.summary = "Find the slow calls of a native program, without rebuilding or restarting it.",
	.examples = "sudo tracer -p 4242 --long-running 10s --threshold 5ms\n"
		    "sudo tracer -p 4242 -f 'db*' --keep dbAdd\n"
		    "sudo tracer --all-methods -o out.trace -- ./server --port 8000",
	.groups = { { target_options, offsetof(struct record_settings, target) },
		    { record_options, 0 } },
	.run = run,
};
