#include "cmd/session.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/privileges.h"
#include "probes/coverage.h"
#include "process/process.h"
#include "report/pruning.h"
#include "report/report.h"
#include "session/pricing.h"
#include "session/process_warnings.h"
#include "trace/vocabulary.h"

/* Below this, probes alone can make any call slow. */
#define BRIEF_CALL_TIME (10 * MICROSECOND)

static void end_recording(struct session *session)
{
	control_server_destroy(TAKE(session->control));
	snapshots_deinit(&session->snapshots);
	session_tell_stoppers(session);
	recording_destroy(TAKE(session->recording));
	loader_deinit(&session->loader);
}

static void session_deinit(struct session *session)
{
	end_recording(session);
	vec_free(&session->stoppers);
	v2_writer_destroy(session->writer);
	spool_destroy(session->spool);
	live_deinit(&session->live);
	analysis_deinit(&session->analysis);
	trace_catalog_deinit(&session->catalog);
	plan_destroy(session->plan);
	image_destroy(session->image);
	binary_cache_destroy(session->cache);
	target_deinit(&session->target);
	stop_signals_deinit(&session->signals);
	output_file_deinit(&session->output);
}

int session_note_failure(struct session *session, int result)
{
	if (result < 0 && !session->failure) {
		session->failure = result;
		snprintf(session->failure_message, sizeof(session->failure_message), "%s",
			 error_message());
	}
	return result;
}

int session_note_write(struct session *session, int result)
{
	session->write_failed |= result < 0;
	return session_note_failure(session, result);
}

/* The report gets every event even if the file cannot, so a full disk does not cost the answer. */
static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct session *session = context;
	struct trace_sink file = v2_writer_sink(session->writer),
			  report = analysis_sink(&session->analysis),
			  live = live_sink(&session->live);

	if (!session->write_failed)
		session_note_write(session, file.take(file.context, thread, events, count));
	if (session->settings.is_live)
		TRY(live.take(live.context, thread, events, count));
	return report.take(report.context, thread, events, count);
}

static uint64_t size_of_file(void *session)
{
	struct trace_sink file = v2_writer_sink(((struct session *)session)->writer);

	return file.size(file.context);
}

static void prune_threads(void *context, struct thread_pruning *pruning)
{
	struct session *session = context;

	if (!session->write_failed)
		session_note_write(session, v2_writer_flush(session->writer));
	prune_ended_threads(&session->catalog, &session->analysis, &session->live, pruning);
}

static int open_target(struct session *session)
{
	const struct record_settings *settings = &session->settings;
	struct launch_options launch = { .arguments = settings->command,
					 .user = settings->as_root ? (struct invoker){ 0 }
								   : session->invoker,
					 .signal_mask = &session->signals.original_mask,
					 .output_to_errors = session->output.is_standard_output };

	if (settings->command)
		return target_init_launched(&session->target, &launch);
	return target_init_running(&session->target, settings->target.pid);
}

static int open_control(struct session *session)
{
	const struct invoker *invoker = &session->invoker;
	int result = control_server_create(
		session->target.pid, invoker->used_sudo ? invoker->uid : geteuid(),
		invoker->used_sudo ? invoker->gid : getegid(), &session->control);

	if (result < 0 && result != -EADDRINUSE)
		log_info("status, snapshot and stop will not reach this recording: %s",
			 error_message());
	return result == -EADDRINUSE ? result : 0;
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

static int make_plan(struct session *session)
{
	const struct recording_options *options = &session->options;
	const struct selection *selection = options->selection;
	struct plan_options planning = { .selection = selection,
					 .exits = session->settings.target.exits,
					 .is_before_start = session->settings.command,
					 .only_slow_calls =
						 options->mode == MODE_LONG_RUNNING &&
						 options->threshold_ns >= BRIEF_CALL_TIME };

	if (!options_use_probes(options))
		return selection_check_shown(selection, session->image);
	if (options->clock != CLOCK_IS_WALL && session->image->modules.items[0]->file.is_go)
		return fail(ENOTSUP, "a goroutine moves between threads, so their CPU time is not "
				     "its own; use --clock wall, or --sample");
	TRY(plan_create(session->image, &planning, &session->plan));
	return plan_traced_count(session->plan) || selection->may_match_later ||
			       selection->counts_allocations || session->plan->spares_self_reads
		       ? 0
		       : fail_all_skipped(session->plan);
}

static bool is_priced_out(const struct session *session)
{
	return attach_price(&session->attach_size) > MAX_ATTACH_PRICE;
}

/* A launched command is held while it gets its probes, so no client waits for that. */
static bool is_priced(const struct session *session)
{
	return pricing_applies(&session->options) && !session->target.is_held;
}

static int begin_options(struct session *session)
{
	struct target_settings *target = &session->settings.target;
	struct recording_options *options = &session->options;

	*options = session->settings.recording;
	options->selection = &target->selection;
	options->more_targets = target->more_pids;
	options->selectors = target->selectors;
	if (pricing_applies(options)) {
		target->selection.leaves_out_runtimes = true;
		target->selection.leaves_out_large_libraries =
			is_priced(session) && !options->no_explaining;
		options->checked_selection = options->selection;
	}
	if (options->probing == PROBE_NONE ||
	    (is_priced(session) && pricing_seems_too_high(options, session->target.pid)))
		return loader_start_without_probes(&session->loader, options, session->target.pid);
	return 0;
}

static int check_contexts(const struct session *session)
{
	const struct recording_options *options = &session->options;

	if (options->context_means_busy || options->selection->may_match_later)
		return 0;
	for (size_t i = 0; i < options->contexts.count; i++)
		if (!context_exists(session->image, options->contexts.names[i]))
			return fail(ENOENT,
				    "--context '%s' is no global variable of the target; it may be "
				    "stripped or thread-local, and if it is loaded later, add "
				    "--match-later",
				    options->contexts.names[i]);
	return 0;
}

/* Where everything is too much to probe, the functions of --args alone may not be. */
static int price_attach(struct session *session)
{
	struct selection *selection = &session->settings.target.selection;

	TRY(pricing_size_up_start(&session->options, session->image, &session->attach_size));
	if (!is_priced_out(session) || !selection->with_arguments.list.count)
		return 0;
	if (!selection->functions.list.count) {
		selection->takes_only_named = true;
		TRY(pricing_size_up_start(&session->options, session->image,
					  &session->attach_size));
	}
	return is_priced_out(session)
		       ? fail(E2BIG, "--args needs probes, and placing these would take too long; "
				     "choose fewer functions or processes, or accept that with "
				     "--probe all")
		       : 0;
}

static int choose_options(struct session *session)
{
	TRY(check_contexts(session));
	if (is_priced(session))
		session->interpreter = pricing_find_interpreter(&session->options, session->image);
	if (is_priced(session) && !session->interpreter)
		TRY(price_attach(session));
	if (session->options.probing == PROBE_NONE || session->interpreter ||
	    is_priced_out(session))
		options_forgo_probes(&session->options);
	return 0;
}

static void warn_if_unprobed(struct session *session)
{
	const struct attach_size *size = &session->attach_size;
	struct warnings *warnings = &session->recording->warnings;

	if (session->interpreter)
		warn_now(warnings, WARNING_NO_PROBES,
			 "recording with samples and waits only, as probes throughout the "
			 "interpreter %s would slow it; choose functions with -f, or accept that "
			 "with --probe all",
			 session->interpreter->name);
	if (is_priced_out(session))
		warn_now(
			warnings, WARNING_NO_PROBES,
			"recording with samples and waits only, as probing about %zu functions in "
			"%zu "
			"process%s would take about %.0f s%s; choose less with -f or -m, or accept "
			"that with --probe all",
			size->functions_to_plan, size->processes, size->processes == 1 ? "" : "es",
			(double)attach_price(size) / SECOND,
			size->mappers > size->processes ? " among the others that run the program"
							: "");
	if (!session->plan)
		coverage_check_mappings(session->image, warnings);
}

static int prepare(struct session *session)
{
	struct recording_options *options = &session->settings.recording;

	if (!session->settings.command)
		TRY(process_check(session->settings.target.pid));
	vec_for_each(pid, &session->settings.target.more_pids.list)
		if (!session->settings.target.selectors.list.count)
			TRY(process_check(*pid));
	TRY(privileges_check());
	if (options_use_probes(options))
		TRY(backend_choose(options->backend, &options->backend));
	TRY(counter_list_check(&options->counters));
	TRY(output_file_init(&session->output, session->settings.output, &session->invoker));
	if (options_keep_data(options))
		TRY(output_file_make_private(&session->output));
	TRY(stop_signals_init(&session->signals));
	TRY(open_target(session));
	TRY(output_file_protect_target(&session->output, session->target.pid));
	TRY(open_control(session));
	TRY(begin_options(session));
	TRY(binary_cache_create(options_may_sample(options), &session->cache));
	TRY(image_create_view(session->cache, session->target.pid, &session->image));
	TRY(choose_options(session));
	TRY(loader_init(&session->loader, &session->options, session->image));
	log_debug("%.4f read the files", (double)clock_now() / SECOND);
	TRY(make_plan(session));
	log_debug("%.4f planned", (double)clock_now() / SECOND);
	TRY(loader_finish(&session->loader, session->plan));
	TRY(spool_create(fileno(session->output.stream), session->signals.fd, &session->spool));
	TRY(v2_writer_create(spool_stream(session->spool), session->output.name, &session->catalog,
			     &session->writer));
	TRY(recording_create(
		&session->loader, session->plan, &session->catalog,
		(struct trace_sink){ take_events, session, size_of_file, prune_threads },
		&session->recording));
	warn_if_unprobed(session);
	return snapshots_init(&session->snapshots, session->recording, &session->output,
			      &session->invoker);
}

static void describe_mode(const struct recording *recording, char *what, size_t size)
{
	const struct recording_options *options = &recording->options;
	char functions[48];

	snprintf(functions, sizeof(functions), "in %zu function%s", recording->functions_traced,
		 plural(recording->functions_traced));
	if (options->mode == MODE_LONG_RUNNING && !recording_has_probes(recording))
		snprintf(what, size, "the stacks, and waits of at least %s,",
			 TIME_TEXT(options->threshold_ns));
	else if (options->mode == MODE_LONG_RUNNING)
		snprintf(what, size, "calls of at least %s %s", TIME_TEXT(options->threshold_ns),
			 functions);
	else if (options->mode == MODE_ALL_METHODS)
		snprintf(what, size, "every call (the newest %zu events per thread) %s",
			 (size_t)recording->programs->config.settings.ring_mask + 1, functions);
	else if (options->mode == MODE_STREAM)
		snprintf(what, size, "every call, as it happens, %s", functions);
	else
		snprintf(what, size, "the stacks, every %s,", TIME_TEXT(options->interval_ns));
}

/* Printed once the probes are live, so a script can wait for it. */
static void announce(const struct session *session)
{
	uint64_t duration = session->settings.recording.duration_ns;
	struct process_stat stat = { .name = "?" };
	char what[160], until[64] = "until it exits or you press Ctrl-C";

	describe_mode(session->recording, what, sizeof(what));
	if (duration != FOREVER)
		snprintf(until, sizeof(until), "for %s", TIME_TEXT(duration));
	process_read_stat(session->target.pid, &stat);
	log_info("recording %s of %s (pid %d), %s", what, stat.name, session->target.pid, until);
}

static int start(struct session *session)
{
	const struct recording_options *options = &session->settings.recording;
	bool is_read_meanwhile =
		options->mode == MODE_STREAM ||
		(options->mode == MODE_LONG_RUNNING && options->duration_ns == FOREVER);

	TRY(recording_start(session->recording, &session->target, session->signals.fd));
	session->deadline = session->catalog.start_ns +
			    MIN(options->duration_ns, FOREVER - session->catalog.start_ns);
	TRY(v2_writer_flush(session->writer));
	if (is_read_meanwhile && session->output.partial_path && !spool_wait(session->spool))
		TRY(output_file_publish(&session->output));
	announce(session);
	return 0;
}

/* Snapshots that were asked for in time are taken before anything is taken down. */
static void stop(struct session *session)
{
	if (session->control)
		control_server_withdraw(session->control);
	session_serve(session, true);
	control_server_destroy(TAKE(session->control));
	if (stop_signals_want_snapshot(&session->signals))
		snapshots_save(&session->snapshots, "SIGUSR1");
	snapshots_check_trigger(&session->snapshots);
	session_note_failure(session, recording_stop(session->recording));
	snapshots_check_trigger(&session->snapshots);
	snapshots_deinit(&session->snapshots);
}

static int save(struct session *session)
{
	TRY(v2_writer_finish(session->writer));
	if (spool_wait(session->spool))
		return output_file_fail(&session->output, spool_error(session->spool));
	return output_file_commit(&session->output);
}

static int print_report(struct session *session)
{
	fputc('\n', stderr);
	return session->settings.prints_all ? report_text(stderr, &session->analysis, DEFAULT_TREES)
					    : report_first_screen(stderr, &session->analysis);
}

static int record(struct session *session)
{
	TRY(prepare(session));
	TRY(start(session));
	session_note_failure(session, session_loop(session));
	stop(session);
	/* The probes are out, so nothing that is left should come before the target's own work. */
	thread_set_urgent(false);
	TRY(recording_finish(session->recording));
	session_show_live(session);
	if (!session->write_failed)
		session_note_write(session, save(session));
	TRY(analysis_finish(&session->analysis));
	TRY(print_report(session));
	if (!session->write_failed)
		log_info("wrote %s%s", session->output.name,
			 timeline_totals(session->recording->timeline).is_full
				 ? ", which reached --max-size"
				 : "");
	return session->failure ? fail(-session->failure, "%s", session->failure_message) : 0;
}

int session_run(const struct record_settings *settings)
{
	CLEANUP(session_deinit)
	struct session session = { .settings = *settings,
				   .invoker = invoker_find(),
				   .signals = { .fd = -1, .snapshot_fd = -1, .suspend_fd = -1 },
				   .target = { .pidfd = -1,
					       .failure_status = STATUS_TRACER_FAILED } };

	analysis_init(&session.analysis, &session.catalog);
	live_init(&session.live, &session.catalog, settings->recording.threshold_ns,
		  settings->recording.mode == MODE_SAMPLE);

	int result = session_note_failure(&session, record(&session));

	if (result == -EADDRINUSE)
		return result;

	int status = result == 0 ? STATUS_OK
				 : command_failed(settings->command ? session.target.failure_status
								    : STATUS_FAILED);

	if (!settings->command || !session.target.pid || session.target.is_held)
		return status;

	bool outlives_probes = session.plan && !process_has_ended(session.target.pidfd);

	end_recording(&session);

	int command_exit = target_wait(&session.target, &session.signals);

	if (outlives_probes && command_exit == 128 + SIGTRAP)
		log_info("warning: process %d was killed by SIGTRAP. " DIED_ON_BREAKPOINT,
			 session.target.pid);
	return status ?: command_exit;
}
