#include "kernel/timer_log.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"

/* Two records for each of up to 1,000 ticks a second fill it in 0.4 s. */
#define DATA_PAGES 8

struct record {
	struct perf_event_header header;
	union {
		struct {
			uint64_t time, id, stream_id;
			uint32_t pid, tid; /* that was running */
		} loop;
		struct {
			uint64_t id, count;
		} lost;
	};
};

static size_t ring_size(void)
{
	return (1 + DATA_PAGES) * (size_t)getpagesize();
}

int timer_log_init(struct timer_log *log, int event_fd)
{
	void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);

	if (ring == MAP_FAILED)
		return fail(errno,
			    "cannot map the sampler's timer: %s; raise kernel.perf_event_mlock_kb",
			    strerror(errno));
	*log = (struct timer_log){ .ring = ring };
	return 0;
}

void timer_log_deinit(struct timer_log *log)
{
	if (log->ring)
		munmap(log->ring, ring_size());
}

/* It may wrap around the end of the ring, and be shorter than the struct. */
static struct record record_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	const char *data = (const char *)ring + ring->data_offset;
	struct record record;
	size_t offset = position % ring->data_size,
	       first = MIN(sizeof(record), ring->data_size - offset);

	memcpy(mempcpy(&record, data + offset, first), data, sizeof(record) - first);
	return record;
}

/* Who ran is known only at the two ends of a stop, so each end stands for half of it. */
static void end_stop(struct timer_log *log, uint64_t time, bool is_in_target)
{
	if (log->stopped_at && time > log->stopped_at)
		log->missed_ns +=
			(time - log->stopped_at) * (log->stopped_in_target + is_in_target) / 2;
	log->stopped_at = 0;
}

void timer_log_read(struct timer_log *log, bool (*is_target)(void *context, uint32_t pid),
		    void *context)
{
	uint64_t head = __atomic_load_n(&log->ring->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t tail = log->ring->data_tail; tail < head;) {
		struct record record = record_at(log->ring, tail);

		if (record.header.type == PERF_RECORD_THROTTLE) {
			log->stopped_at = record.loop.time;
			log->stopped_in_target = is_target(context, record.loop.pid);
		} else if (record.header.type == PERF_RECORD_UNTHROTTLE) {
			end_stop(log, record.loop.time, is_target(context, record.loop.pid));
		} else if (record.header.type == PERF_RECORD_LOST) {
			log->lost_records += record.lost.count;
			log->stopped_at = 0;
		}
		tail += MAX(record.header.size, sizeof(record.header));
	}
	__atomic_store_n(&log->ring->data_tail, head, __ATOMIC_RELEASE);
}

/* A stop whose two records were lost counts as one tick. */
uint64_t timer_log_missed_ticks(const struct timer_log *log, uint64_t period_ns)
{
	return (log->missed_ns + period_ns / 2) / period_ns + log->lost_records / 2;
}
