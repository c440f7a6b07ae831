/*
 * The kernel stops a sampling timer that exceeds kernel.perf_event_max_sample_rate until its next
 * tick, and says so only in the event's own ring.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct timer_log {
	struct perf_event_mmap_page *ring;
	uint64_t stopped_at; /* or 0 */
	bool stopped_in_target;
	uint64_t missed_ns; /* for which it stood while the target ran */
	uint64_t lost_records;
};

/* The event needs `sample_id_all`, and PERF_SAMPLE_TID as its only sample type. */
int timer_log_init(struct timer_log *log, int event_fd);
void timer_log_deinit(struct timer_log *log);
void timer_log_read(struct timer_log *log, bool (*is_target)(void *context, uint32_t pid),
		    void *context);
/* An estimate. */
uint64_t timer_log_missed_ticks(const struct timer_log *log, uint64_t period_ns);
