#include "watch/watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/privileges.h"
#include "process/stop_signals.h"
#include "session/notes.h"
#include "trace/vocabulary.h"

#define STALL_AGE SECOND
#define STALL_CHECK_PERIOD (5 * SECOND)
#define SUMMARY_PERIOD (600 * SECOND)
#define FORGETTING_PERIOD (300 * SECOND)
#define MAX_EXPLAINER_SIZE 200000

static void watch_deinit(struct watch *watch)
{
	http_server_destroy(watch->server);
	otlp_exporter_destroy(watch->exporter);
	output_stop(&watch->output);
	store_deinit(&watch->store);
	recording_destroy(watch->recording);
	loader_deinit(&watch->loader);
	binary_cache_destroy(watch->cache);
	baseline_deinit(&watch->baseline);
	summary_deinit(&watch->summary);
	metrics_deinit(&watch->metrics);
	vec_free(&watch->stalls);
}

/* A service must come up even if the file is damaged, and nothing may be lost. */
static int restore_summary(struct watch *watch)
{
	int directory = watch->store.directory;
	AUTO_FCLOSE FILE *in = store_open(directory, SUMMARY_FILE);

	watch->summary.start = clock_read(CLOCK_REALTIME);
	watch->summary.is_private = watch->options->store.is_private;
	if (!in && errno != ENOENT)
		return fail(errno,
			    "cannot read " SUMMARY_FILE
			    " in %s: %s; choose another directory with --dir",
			    watch->options->store.path, strerror(errno));
	if (in && summary_read(&watch->summary, in, SUMMARY_FILE) < 0) {
		log_info("warning: %s; it is now " SUMMARY_FILE ".old, and the counts begin anew",
			 error_message());
		renameat(directory, SUMMARY_FILE, directory, SUMMARY_FILE ".old");
	}
	watch->earlier_traces_dropped = watch->summary.traces_dropped;
	watch->store.options.is_private = watch->summary.is_private;
	return 0;
}

static int save_summary(struct watch *watch)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(output_job_deinit) struct output_job job = { 0 };

	watch->summary_due = clock_now() + SUMMARY_PERIOD;
	watch->summary.traces_dropped =
		watch->earlier_traces_dropped + watch->output.traces_dropped;
	TRY(origin_add_names(&catalog, "a watch"));
	TRY(notes_add_for_summary(watch->recording, &catalog));
	TRY(memory_file_open(&job.summary));
	TRY(summary_write(&watch->summary, &catalog, job.summary));
	output_send(&watch->output, &job);
	return 0;
}

static int start(struct watch *watch, int cancel_fd)
{
	const struct watch_options *options = watch->options;

	vec_for_each(pid, &options->recording.more_targets.list)
		TRY(process_check(*pid));
	TRY(privileges_check());
	TRY(store_init(&watch->store, &options->store));
	TRY(restore_summary(watch));
	TRY(output_start(&watch->output, &watch->store));
	if (options->otlp.url)
		TRY(otlp_exporter_create(&options->otlp, &watch->exporter));
	if (options->listen)
		TRY(http_server_create(&(struct http_options){ options->listen, options->token,
							       watch_serve, watch },
				       &watch->server));
	TRY(loader_start_without_probes(&watch->loader, &options->recording, 0));
	TRY(binary_cache_create(true, &watch->cache));
	watch->loader.cache = watch->cache;
	TRY(loader_finish(&watch->loader, NULL));
	TRY(recording_create(&watch->loader, NULL, &watch->catalog, (struct trace_sink){ 0 },
			     &watch->recording));
	TRY(recording_start(watch->recording, &(struct target){ 0 }, cancel_fd));
	watch->forgot_at = watch->stalls_sought_at = watch->catalog.start_ns;
	return save_summary(watch);
}

static void announce(const struct watch *watch)
{
	const struct watch_options *options = watch->options;
	size_t count = follower_totals(watch->recording->follower).running;

	if (watch->server)
		log_info("serving incidents at %s/ and metrics at " METRICS_PATH,
			 http_server_url(watch->server));
	if (watch->exporter)
		log_info("sending spans over OTLP%s",
			 options->exports_requests ? ", with requests" : "");
	log_info("watching %zu process%s%s, for %swork of %s or more; traces go in %s", count,
		 count == 1 ? "" : "es",
		 options->recording.selectors.list.count ? " and any that start later" : "",
		 options->learns ? "unusual " : "", TIME_TEXT(options->recording.threshold_ns),
		 options->store.path);
}

/* New stalls are sought every second, and the older ones are looked at again less often. */
static int look_for_stalls(struct watch *watch, uint64_t now)
{
	uint64_t age = MAX(STALL_AGE, watch->options->recording.threshold_ns);
	struct interval began = { watch->stalls_sought_at - MIN(watch->stalls_sought_at, age),
				  now - MIN(now, age) };
	size_t kept = 0;

	if (now >= watch->stalls_checked_at + STALL_CHECK_PERIOD) {
		began.start = 0;
		watch->stalls_checked_at = now;
	}
	watch->stalls_sought_at = now;
	TRY(drain_find_stalls(watch->recording->drain, began));
	TRY(watch_take_incidents(watch, true));
	vec_for_each(stall, &watch->stalls)
		if (stall->seen_at + 2 * STALL_CHECK_PERIOD > now)
			watch->stalls.items[kept++] = *stall;
	watch->stalls.count = kept;
	return 0;
}

static void update_figures(struct watch *watch)
{
	const struct recording *recording = watch->recording;
	struct programs_totals kernel = programs_totals(recording->programs);
	struct follower_totals followed = follower_totals(recording->follower);
	struct watch_figures figures = {
		.processes = followed.running,
		.stalls = watch->stalls.count,
		.usual = watch->usual,
		.samples_lost = kernel.lost_samples + hooks_throttled_ticks(recording->hooks) +
				explainer_totals(recording->explainer).thinned,
		.occurrences_lost = kernel.lost_work_records + watch->occurrences_lost,
		.children_missed = followed.not_followed + kernel.lost_fork_events,
		.overhead = meter_share(recording_meter(recording),
					clock_now() - recording->exposed_at),
	};

	LOCK_SCOPE(&watch->lock);
	watch->figures = figures;
}

/* Names and stacks pile up as programs come and go, so now and then all are dropped. */
static int release_memory(struct watch *watch, uint64_t now)
{
	struct recording *recording = watch->recording;

	TRY(runtime_table_sweep(recording->runtimes));
	if ((now < watch->forgot_at + FORGETTING_PERIOD &&
	     explainer_size(recording->explainer) < MAX_EXPLAINER_SIZE) ||
	    explainer_has_queued_work(recording->explainer))
		return 0;
	watch->forgot_at = now;
	TRY(recording_forget(recording));
	malloc_trim(0);
	return 0;
}

static int keep_up(struct watch *watch, uint64_t now)
{
	const struct warnings *warnings = &watch->recording->warnings;

	TRY(look_for_stalls(watch, now));
	if (watch->stalls_checked_at == now) {
		TRY(release_memory(watch, now));
		TRY(meter_read(watch->recording->meter, now, NULL, &(struct load){ 0 }));
	}
	while (watch->warnings_shown < warnings_count(warnings))
		log_info("warning: %s", warnings->items[watch->warnings_shown++].text);
	update_figures(watch);
	return now >= watch->summary_due ? save_summary(watch) : 0;
}

enum {
	STOP_SIGNAL = RECORDING_EVENTS,
	SUSPEND_SIGNAL,
	EVENTS
};

/* Returns 1 if it is time to stop. */
static int wait_and_step(struct watch *watch, struct stop_signals *signals, uint64_t until)
{
	struct pollfd events[EVENTS] = { [STOP_SIGNAL] = { .fd = signals->fd, .events = POLLIN },
					 [SUSPEND_SIGNAL] = { .fd = signals->suspend_fd,
							      .events = POLLIN } };
	uint64_t due = recording_prepare_wait(watch->recording, events);

	clock_poll_until(events, EVENTS, MIN(due, until));
	if (events[SUSPEND_SIGNAL].revents && stop_signals_want_suspension(signals))
		stop_signals_suspend();

	int is_over =
		events[STOP_SIGNAL].revents ? true : recording_step(watch->recording, events, true);

	return watch_take_incidents(watch, false) ?: is_over;
}

static int finish(struct watch *watch)
{
	TRY(drain_poll(watch->recording->drain, true));
	TRY(watch_take_incidents(watch, false));
	TRY(follower_stop(watch->recording->follower));
	TRY(save_summary(watch));
	output_stop(&watch->output);
	if (watch->exporter)
		otlp_exporter_stop(watch->exporter);
	update_figures(watch);

	uint64_t spans = watch->exporter ? otlp_totals(watch->exporter).dropped : 0;

	if (watch->output.traces_dropped || watch->output.lines_dropped || spans ||
	    watch->figures.occurrences_lost)
		log_info("dropped: %" PRIu64 " occurrences, %" PRIu64 " traces, %" PRIu64
			 " lines, %" PRIu64 " spans",
			 watch->figures.occurrences_lost, watch->output.traces_dropped,
			 watch->output.lines_dropped, spans);
	log_info("stopped watching; 'tracer report %s' sums it up", watch->options->store.path);
	return 0;
}

int watch_run(const struct watch_options *options)
{
	CLEANUP(stop_signals_deinit)
	struct stop_signals signals = { .fd = -1, .snapshot_fd = -1, .suspend_fd = -1 };
	CLEANUP(watch_deinit)
	struct watch watch = { .options = options, .lock = PTHREAD_MUTEX_INITIALIZER };
	int is_over = false;

	TRY(stop_signals_init(&signals));
	TRY(start(&watch, signals.fd));
	announce(&watch);

	uint64_t began = watch.catalog.start_ns,
		 deadline = began + MIN(options->recording.duration_ns, FOREVER - began);

	for (uint64_t now, due = 0; !is_over && (now = clock_now()) < deadline;) {
		if (now >= due) {
			due = clock_next_beat(SECOND);
			TRY(keep_up(&watch, now));
		}
		TRY(is_over = wait_and_step(&watch, &signals, MIN(due, deadline)));
	}
	return finish(&watch);
}
