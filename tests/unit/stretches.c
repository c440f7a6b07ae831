/* The BPF code that cuts a thread's time into stretches, on a simulated thread. */
#include <criterion/criterion.h>
#include <stdint.h>

#include "random.h"
#include "thread_slot.h"

#define INLINE static inline
#define THRESHOLD 100
#define CLIENT 5
#define OTHER 6

static const struct programs_settings config = { .threshold = THRESHOLD };

static uint64_t read_clock(void);
static void report_work(const struct work_record *record);

static uint64_t counted_ns;

static void count_request(uint64_t duration)
{
	counted_ns += duration;
}

#include "stretches.h"

static struct thread_slot slot = { .block = 3 };
static struct work_record records[8];
static size_t reported;
static uint64_t now = 1000;

static uint64_t read_clock(void)
{
	return now;
}

static void report_work(const struct work_record *record)
{
	cr_assert_lt(reported, sizeof(records) / sizeof(*records));
	records[reported++] = *record;
}

static void receive(int fd, int64_t result)
{
	stretch_return(&slot, CALL_RECEIVE, fd, result);
}

static void send_to(int fd)
{
	stretch_return(&slot, CALL_SEND, fd, 1);
}

static enum wait_purpose sleep_in(enum call_class class, uint64_t length)
{
	enum wait_purpose purpose = stretch_block(&slot, class, now);

	now += length;
	slot.watch.blocked_ns += length;
	stretch_return(&slot, class, NO_FD, 0);
	return purpose;
}

static void assert_only(enum work_kind kind, uint64_t start, uint64_t end, uint64_t blocked)
{
	cr_assert_eq(reported, 1, "%zu were reported", reported);
	cr_assert_eq(records[0].kind, kind);
	cr_assert_eq(records[0].start, start);
	cr_assert_eq(records[0].end, end);
	cr_assert_eq(records[0].blocked, blocked);
	cr_assert_eq(records[0].uncertainty, 0);
	cr_assert_eq(records[0].slot, slot.block);
	reported = 0;
}

Test(stretches, one_is_reported_from_the_threshold_up)
{
	receive(CLIENT, 1);
	now += THRESHOLD - 1;
	receive(CLIENT, 1);
	cr_assert_eq(reported, 0);
	now += THRESHOLD;
	receive(CLIENT, 1);
	assert_only(WORK_STRETCH, now - THRESHOLD, now, 0);
}

Test(stretches, a_wait_for_input_is_in_none)
{
	cr_assert_eq(sleep_in(CALL_POLL, 500), PURPOSE_INPUT);
	receive(CLIENT, 1);
	send_to(CLIENT);
	cr_assert_eq(sleep_in(CALL_POLL, 500), PURPOSE_NEXT_REQUEST);
	cr_assert_eq(sleep_in(CALL_PARK, 500), PURPOSE_NEXT_REQUEST);
	cr_assert_eq(sleep_in(CALL_PAUSE, 500), PURPOSE_PAUSE);
	receive(CLIENT, 1);
	cr_assert_eq(reported, 0);
}

Test(stretches, a_wait_for_a_lock_or_to_send_is_part_of_one)
{
	sleep_in(CALL_OTHER, 7);
	slot.watch.runnable_ns = 9;
	receive(CLIENT, 1);
	cr_assert_eq(sleep_in(CALL_OTHER, 200), PURPOSE_WORK);
	cr_assert_eq(sleep_in(CALL_SEND, 300), PURPOSE_WORK);
	now += 40;
	slot.watch.runnable_ns += 40;
	sleep_in(CALL_POLL, 1);
	assert_only(WORK_STRETCH, 1007, 1547, 500);
	cr_assert_eq(records[0].runnable, 40);
}

Test(stretches, an_answer_in_parts_is_one)
{
	receive(CLIENT, 1);
	for (int i = 0; i < 3; i++) {
		now += 200;
		send_to(CLIENT);
	}
	sleep_in(CALL_POLL, 1);
	assert_only(WORK_STRETCH, 1000, 1600, 0);
}

Test(stretches, a_poll_ends_one_even_if_it_does_not_sleep_but_a_park_or_pause_must)
{
	receive(CLIENT, 1);
	now += 200;
	stretch_return(&slot, CALL_PARK, NO_FD, 0);
	stretch_return(&slot, CALL_PAUSE, NO_FD, 0);
	now += 200;
	stretch_return(&slot, CALL_POLL, NO_FD, 0);
	assert_only(WORK_STRETCH, 1000, 1400, 0);
}

Test(stretches, a_request_lasts_across_its_waits_until_it_is_answered)
{
	receive(CLIENT, 1);
	cr_assert_eq(sleep_in(CALL_POLL, 200), PURPOSE_IN_REQUEST);
	cr_assert_eq(sleep_in(CALL_PARK, 200), PURPOSE_IN_REQUEST);
	cr_assert_eq(sleep_in(CALL_PAUSE, 200), PURPOSE_IN_REQUEST);
	stretch_return(&slot, CALL_SEND, CLIENT, WOULD_BLOCK);
	now += 10;
	send_to(CLIENT);
	send_to(CLIENT);
	assert_only(WORK_REQUEST, 1000, 1610, 600);
}

Test(stretches, a_reply_from_upstream_is_no_new_request)
{
	receive(CLIENT, 1);
	send_to(OTHER);
	sleep_in(CALL_POLL, 200);
	receive(OTHER, 1);
	send_to(CLIENT);
	assert_only(WORK_REQUEST, 1000, 1200, 200);

	receive(OTHER, 1);
	sleep_in(CALL_POLL, 300);
	send_to(OTHER);
	assert_only(WORK_REQUEST, 1200, 1500, 300);
}

Test(stretches, a_new_request_replaces_one_that_got_no_answer)
{
	receive(CLIENT, 1);
	sleep_in(CALL_POLL, 500);
	receive(CLIENT, 1);
	send_to(CLIENT);
	cr_assert_eq(reported, 0);
}

Test(stretches, a_sleep_in_a_request_is_work_even_if_another_is_read_before_the_answer)
{
	receive(OTHER, 1);
	send_to(OTHER);
	receive(CLIENT, 1);
	sleep_in(CALL_PAUSE, 200);
	receive(OTHER, 1);
	assert_only(WORK_REQUEST, 1000, 1200, 200);
	send_to(CLIENT);
	/* Any other wait may have been for that new request. */
	sleep_in(CALL_PAUSE, 200);
	sleep_in(CALL_POLL, 200);
	receive(CLIENT, 1);
	cr_assert_eq(reported, 0);
}

Test(stretches, a_consumer_that_sleeps_between_its_sources_is_pacing_itself)
{
	for (int round = 0; round < 3; round++) {
		receive(CLIENT, 1);
		receive(OTHER, 1);
		sleep_in(CALL_PAUSE, 200);
	}
	cr_assert_eq(reported, 0);
}

Test(stretches, a_request_is_dropped_only_when_its_own_connection_closes)
{
	receive(CLIENT, 1);
	receive(CLIENT, WOULD_BLOCK);
	receive(CLIENT, INTERRUPTED);
	receive(OTHER, 0);
	cr_assert_eq(sleep_in(CALL_POLL, 500), PURPOSE_IN_REQUEST);
	receive(CLIENT, 0);
	cr_assert_eq(sleep_in(CALL_POLL, 500), PURPOSE_INPUT);
	send_to(CLIENT);
	cr_assert_eq(reported, 0);
}

Test(stretches, only_the_first_can_have_begun_before_the_recording)
{
	stretch_begin_unseen(&slot, now);
	now += 200;
	receive(CLIENT, 1);
	assert_only(WORK_EARLIER_STRETCH, 1000, 1200, 0);
	now += 200;
	receive(CLIENT, 1);
	assert_only(WORK_STRETCH, 1200, 1400, 0);
}

Test(stretches, in_any_order_of_calls_they_are_slow_and_apart_and_hold_no_wait_for_input)
{
	static const int64_t results[] = { 1, 1, 0, WOULD_BLOCK, INTERRUPTED };
	uint64_t seed = 1, ended[WORK_CHECKED_CALL] = { 0 }, idle_until = 0, polled_until = 0;

	for (int i = 0; i < 100000; i++) {
		enum call_class class = (enum call_class)random_below(&seed, CALL_SEND + 1);
		enum wait_purpose purpose = PURPOSE_WORK;

		now += 1 + random_below(&seed, THRESHOLD);
		if (random_below(&seed, 2)) {
			uint64_t length = 1 + random_below(&seed, 2 * THRESHOLD);

			purpose = stretch_block(&slot, class, now);
			now += length;
			slot.watch.blocked_ns += length;
		}
		stretch_return(&slot, class, CLIENT + (int)random_below(&seed, 2),
			       results[random_below(&seed, sizeof(results) / sizeof(*results))]);
		for (const struct work_record *each = records; each < records + reported; each++) {
			if (each->end - each->start < THRESHOLD ||
			    each->blocked > each->end - each->start ||
			    each->start < ended[each->kind] ||
			    each->start < (each->kind == WORK_REQUEST ? idle_until : polled_until))
				cr_assert_fail("step %d gave %llu to %llu", i, each->start,
					       each->end);
			ended[each->kind] = each->end;
		}
		reported = 0;
		polled_until = purpose == PURPOSE_WORK ? polled_until : now;
		idle_until = purpose_is_input(purpose) ? now : idle_until;
	}
	cr_assert(ended[WORK_STRETCH] && ended[WORK_REQUEST]);
}

Test(stretches, answering_another_client_does_not_make_its_next_request_a_reply)
{
	receive(OTHER, 1);
	receive(CLIENT, 1);
	send_to(OTHER);
	now += 7;
	receive(OTHER, 1);
	cr_assert_eq(slot.stretch.request.time, now);
	cr_assert_not(slot.stretch.continues_request);
	receive(CLIENT, 1);
	cr_assert(slot.stretch.continues_request);
}

Test(stretches, every_one_that_began_with_a_request_is_counted_however_fast)
{
	receive(CLIENT, 1);
	now += 7;
	sleep_in(CALL_POLL, 1000);
	now += 20;
	receive(CLIENT, 1);
	now += 4;
	receive(CLIENT, WOULD_BLOCK);
	cr_assert_eq(counted_ns, 11);
}

Test(stretches, a_reply_on_an_outgoing_connection_is_awaited_and_is_no_request)
{
	stretch_return(&slot, CALL_ASK, OTHER, 1);
	cr_assert(stretch_awaits_reply(&slot.stretch, OTHER));
	for (int part = 0; part < 2; part++) {
		receive(OTHER, 1);
		cr_assert_not(stretch_awaits_reply(&slot.stretch, OTHER));
		cr_assert_not(slot.stretch.request.time || slot.stretch.began_with_input);
	}
	/* The descriptor is now a client's. */
	send_to(OTHER);
	receive(OTHER, 1);
	cr_assert_eq(slot.stretch.request.time, now);
}
