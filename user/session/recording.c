/* A recording while it runs. recording_setup.c begins it, and recording_end.c ends it. */
#include "session/recording.h"

#include "base/clock.h"
#include "base/error.h"
#include "session/notes.h"

/* Lets work gather when threads come and go by the thousand. */
#define DRAIN_PAUSE (200 * MICROSECOND)
#define DRAIN_PERIOD (100 * MILLISECOND)
#define WATCH_DRAIN_PERIOD (250 * MILLISECOND)
/* Soon enough to read a brief process's map. */
#define SAMPLING_PERIOD (10 * MILLISECOND)
/* For so long after the start, samples reach the spot checker as soon as they can. */
#define SUSPECT_SEARCH (500 * MILLISECOND)

bool recording_has_probes(const struct recording *recording)
{
	return recording->plan && !probe_set_is_cancelled(recording->set);
}

int recording_pause(struct recording *recording)
{
	if (recording->checker)
		TRY(checker_stop(recording->checker));
	if (!recording->plan)
		return 0;
	TRY(follower_stop(recording->follower));
	follower_warn_of_debuggers(recording->follower);
	recording->paused_at = clock_now();
	prober_pause(recording->prober);
	if (recording->watchdog)
		watchdog_allow_stop(recording->watchdog, true);
	return 0;
}

int recording_resume(struct recording *recording)
{
	if (recording->checker)
		TRY(checker_start(recording->checker));
	if (!recording->plan)
		return 0;
	if (recording->watchdog)
		watchdog_allow_stop(recording->watchdog, false);
	TRY(follower_resume(recording->follower, recording->paused_at));
	return follower_start(recording->follower);
}

enum {
	PROCESSES_ENDED,
	GOVERNOR_FAILED,
	DRAIN_WAKEUP
};

/* BPF wakes the drain for each new thread and program, so an idle target needs no haste. */
static uint64_t drain_period(const struct recording *recording)
{
	uint64_t now = clock_now();
	bool seeks_suspects =
		recording->checker && now < recording->catalog->start_ns + SUSPECT_SEARCH;
	bool wants_samples = seeks_suspects || follower_totals(recording->follower).only_sampled;

	if (recording->options.is_watch)
		return WATCH_DRAIN_PERIOD;
	return wants_samples && now < drain_last_sample(recording->drain) + DRAIN_PERIOD +
						SAMPLING_PERIOD
		       ? SAMPLING_PERIOD
		       : DRAIN_PERIOD;
}

uint64_t recording_prepare_wait(const struct recording *recording,
				struct pollfd events[RECORDING_EVENTS])
{
	events[PROCESSES_ENDED] =
		(struct pollfd){ .fd = follower_ended_fd(recording->follower), .events = POLLIN };
	events[GOVERNOR_FAILED] =
		(struct pollfd){ .fd = recording->loop ? governor_loop_failure_fd(recording->loop)
						       : -1,
				 .events = POLLIN };
	events[DRAIN_WAKEUP] =
		(struct pollfd){ .fd = programs_wakeup_fd(recording->programs, WAKE_DRAIN),
				 .events = POLLIN };
	if (slots_are_growing(recording->slots))
		return clock_now() + DRAIN_PAUSE;
	return MIN(recording->drain_due, drain_goroutines_due(recording->drain));
}

int recording_step(struct recording *recording, const struct pollfd events[RECORDING_EVENTS],
		   bool sink_has_room)
{
	struct load load;

	if (follower_totals(recording->follower).has_survivors)
		drain_outlive_target(recording->drain);
	if (events[PROCESSES_ENDED].revents || events[GOVERNOR_FAILED].revents)
		return true;
	if (clock_now() >= drain_goroutines_due(recording->drain)) {
		TRY(drain_poll_goroutines(recording->drain));
		if (clock_now() < recording->drain_due && !events[DRAIN_WAKEUP].revents &&
		    !slots_are_growing(recording->slots))
			return false;
	}
	if (events[DRAIN_WAKEUP].revents)
		clock_sleep(DRAIN_PAUSE);
	programs_clear_wakeup(recording->programs, WAKE_DRAIN);
	TRY(drain_poll(recording->drain, sink_has_room));
	recording->drain_due = clock_next_beat(drain_period(recording));
	TRY(process_table_sweep(recording->processes));
	if (recording->meter && !recording->options.is_watch)
		TRY(meter_read(recording->meter, clock_now(), NULL, &load));
	return recording->timeline && timeline_totals(recording->timeline).is_full;
}

int recording_find_stuck(struct recording *recording, uint64_t age, struct track_sink sink)
{
	struct explainer_output output = { .explainer = recording->explainer,
					   .sink = sink,
					   .stuck_before = clock_now() - age };

	return drain_peek(recording->drain, explainer_stuck_filter(&output),
			  explainer_stuck_sink(&output));
}

const struct meter *recording_meter(const struct recording *recording)
{
	return recording->meter ?: governor_loop_meter(recording->loop);
}

struct recording_progress recording_progress(const struct recording *recording)
{
	struct drain_totals drained = drain_totals(recording->drain);
	uint64_t now = clock_now();

	return (struct recording_progress){
		.elapsed_ns = now - recording->catalog->start_ns,
		.events = recording->options.mode == MODE_ALL_METHODS
				  ? drained.written
				  : timeline_totals(recording->timeline).events,
		.lost_events = notes_lost_events(recording, &drained),
		.overhead = meter_share(recording_meter(recording), now - recording->exposed_at),
	};
}
