#include "collect/goroutines.h"

#include <string.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = hash_of((const struct in_process *)(key)))
#include <uthash.h>

#include "base/clock.h"
#include "trace/vocabulary.h"

#define MAX_FOLLOWED 4096
#define TICKS_PER_POLL 2
#define IDLE_POLL_PERIOD (10 * MILLISECOND)
/* Polling takes at most one part in so many of a CPU. */
#define POLL_REST 50
/* So much rest may be owed, or one poll that names new code would leave a long gap. */
#define REST_OWED (500 * MILLISECOND)
/* A long wait is polled less often: its end is known to one part in so many. */
#define WAIT_PRECISION 50
/* One that has done something of note may again, as the holder of a lock does. */
#define FOLLOWED_AFTER_SAMPLE (2 * SECOND)
#define SETTLING_TIME (2 * MILLISECOND)

struct entry {
	struct in_process key;
	struct followed_goroutine goroutine;
	uint64_t wanted_until, listed_at;
	struct in_process connection; /* of its request */
	UT_hash_handle hh;
};

struct go_process {
	uint32_t pid, code_pages;
	uint64_t program;
};

struct goroutines {
	struct goroutines_config config;
	struct entry *entries;
	struct go_process last_process;
	uint64_t polled_at, poll_due, rested_at;
	size_t request_count;
	struct in_process connections[MAX_GO_REQUESTS];
	struct go_request requests[MAX_GO_REQUESTS]; /* packed: see request_at() */
};

static uint64_t poll_period(const struct goroutines *goroutines)
{
	return TICKS_PER_POLL * goroutines->config.context.programs->config.settings.tick_ns;
}

static unsigned hash_of(const struct in_process *key)
{
	return (unsigned)((key->which + key->pid) * 0x9e3779b97f4a7c15 >> 32);
}

int goroutines_create(const struct goroutines_config *config, struct goroutines **out)
{
	struct goroutines *goroutines = *out = calloc(1, sizeof(*goroutines));

	if (!goroutines)
		return fail_memory();
	goroutines->config = *config;
	goroutines->config.context.sample =
		malloc(sizeof(struct stack_sample) + sizeof(struct runtime_stack));
	return goroutines->config.context.sample ? 0 : fail_memory();
}

static void entry_destroy(struct entry *entry)
{
	followed_goroutine_deinit(&entry->goroutine);
	free(entry);
}

void goroutines_destroy(struct goroutines *goroutines)
{
	if (!goroutines)
		return;

	struct entry *entry = goroutines->entries;

	HASH_CLEAR(hh, goroutines->entries);
	for (struct entry *next; entry; entry = next) {
		next = entry->hh.next;
		entry_destroy(entry);
	}
	goroutine_tracks_deinit(&goroutines->config.context.tracks);
	free(goroutines->config.context.sample);
	free(goroutines);
}

static struct entry *find(const struct goroutines *goroutines, uint64_t pid, uint64_t address)
{
	struct in_process key = { pid, address };
	struct entry *entry;

	HASH_FIND(hh, goroutines->entries, &key, sizeof(key), entry);
	return entry;
}

static const struct runtime *runtime_of(const struct goroutines *goroutines,
					const struct followed_goroutine *goroutine)
{
	const struct runtime *runtime =
		runtime_table_known(goroutines->config.runtimes, goroutine->program);

	return runtime && runtime->layout.kind == RUNTIME_GO ? runtime : NULL;
}

/* Ends what it was doing, so that the entry can pass to the next goroutine at that address. */
static int retire(struct goroutines *goroutines, struct followed_goroutine *goroutine)
{
	struct goroutine_context *context = &goroutines->config.context;

	TRY(followed_goroutine_poll(context, goroutine, NULL));
	return goroutine->track ? goroutine_track_end(&context->tracks, TAKE(goroutine->track),
						      goroutines->config.batches)
				: 0;
}

static int find_process(struct goroutines *goroutines, uint32_t pid)
{
	if (goroutines->last_process.pid == pid && goroutines->last_process.program)
		return 0;
	goroutines->last_process = (struct go_process){ pid, process_code_pages((pid_t)pid),
							process_program((pid_t)pid) };
	return runtime_table_admit(goroutines->config.runtimes, (pid_t)pid);
}

/* `*found` is NULL if there is no room. A goroutine's id may be 0, for one that is not known. */
static int follow(struct goroutines *goroutines, uint32_t pid, uint32_t tid,
		  const struct goroutine *known, struct entry **found)
{
	struct entry *entry = *found = find(goroutines, pid, known->address);

	if (entry &&
	    (!known->id || !entry->goroutine.known.id || known->id == entry->goroutine.known.id))
		return 0;
	if (entry) {
		TRY(retire(goroutines, &entry->goroutine));
	} else if (HASH_COUNT(goroutines->entries) == MAX_FOLLOWED) {
		warn_in_report(
			goroutines->config.warnings, WARNING_RUNTIME,
			"over %d goroutines were at work at once, and the rest are not explained",
			MAX_FOLLOWED);
		return 0;
	} else {
		entry = calloc(1, sizeof(*entry));
		if (!entry)
			return fail_memory();
		entry->key = (struct in_process){ pid, known->address };
		HASH_ADD(hh, goroutines->entries, key, sizeof(entry->key), entry);
		if (!entry->hh.tbl) {
			free(entry);
			return fail_memory();
		}
	}
	TRY(find_process(goroutines, pid));
	entry->goroutine =
		(struct followed_goroutine){ .pid = pid,
					     .tid = tid,
					     .program = goroutines->last_process.program,
					     .code_pages = goroutines->last_process.code_pages,
					     .known = *known };
	*found = entry;
	return 0;
}

static int note_release(struct goroutines *goroutines, const struct thread_slot *thread,
			const struct goroutine *running, uint64_t time)
{
	struct entry *readied = find(goroutines, thread->pid, running->next);
	struct other_thread readier = { thread->pid, thread->tid, "goroutine", running->id };

	return readied ? followed_goroutine_ready(&goroutines->config.context, &readied->goroutine,
						  &readier, time)
		       : 0;
}

int goroutines_add_sample(struct goroutines *goroutines, const struct thread_slot *thread,
			  const struct stack_sample *sample)
{
	struct entry *entry;

	goroutines->last_process =
		(struct go_process){ thread->pid, sample->code_pages, sample->program };
	TRY(follow(goroutines, thread->pid, thread->tid, &sample->goroutine, &entry));
	if (entry) {
		entry->wanted_until = sample->end + FOLLOWED_AFTER_SAMPLE;
		TRY(followed_goroutine_add_sample(&goroutines->config.context, &entry->goroutine,
						  sample));
	}
	return sample->kind == SAMPLE_RELEASE || sample->kind == SAMPLE_RELEASED
		       ? note_release(goroutines, thread, &sample->goroutine, sample->time)
		       : 0;
}

static int note_readying(struct goroutines *goroutines, const struct thread_slot *thread,
			 const struct served_work *work)
{
	struct entry *readier = find(goroutines, thread->pid, work->goroutine.address);

	if (readier && readier->goroutine.known.id == work->goroutine.id)
		TRY(followed_goroutine_is_running(&goroutines->config.context, &readier->goroutine,
						  work->record.end));
	return note_release(goroutines, thread, &work->goroutine, work->record.end);
}

int goroutines_add_work(struct goroutines *goroutines, const struct thread_slot *thread,
			const struct served_work *work)
{
	struct entry *entry;

	if (work->record.kind == WORK_READYING)
		return note_readying(goroutines, thread, work);
	TRY(follow(goroutines, thread->pid, thread->tid, &work->goroutine, &entry));
	return entry ? followed_goroutine_add_work(&goroutines->config.context, &entry->goroutine,
						   work)
		     : 0;
}

int goroutines_follow_slot(struct goroutines *goroutines, const struct thread_slot *slot)
{
	uint64_t now = clock_now();
	struct entry *entry;

	TRY(follow(goroutines, slot->pid, slot->tid,
		   &(struct goroutine){ .address = slot->goroutine }, &entry));
	if (entry) {
		entry->goroutine.known.slot = slot->block;
		entry->goroutine.slot_seen_at = now;
		entry->wanted_until = MAX(entry->wanted_until, now + IDLE_POLL_PERIOD);
	}
	return 0;
}

/* A request that no poll has seen began after the last, or only just before it. */
static uint64_t working_since(const struct goroutines *goroutines, const struct entry *entry)
{
	uint64_t unseen =
		goroutines->polled_at - MIN(goroutines->polled_at, poll_period(goroutines));

	return entry ? MIN(MIN(entry->goroutine.request_start ?: unseen,
			       entry->goroutine.stretch_start ?: unseen),
			   entry->goroutine.wait.first_seen ?: unseen)
		     : unseen;
}

int goroutines_settle_slot(struct goroutines *goroutines, const struct thread_slot *slot,
			   uint64_t *work_since)
{
	struct entry *entry = find(goroutines, slot->pid, slot->goroutine);

	if (entry && entry->goroutine.known.slot == slot->block)
		TRY(followed_goroutine_poll(&goroutines->config.context, &entry->goroutine,
					    runtime_of(goroutines, &entry->goroutine)));
	*work_since = MIN(*work_since, working_since(goroutines, entry));
	return 0;
}

uint64_t goroutines_poll_due(const struct goroutines *goroutines)
{
	return runtime_table_has_goroutines(goroutines->config.runtimes) || goroutines->entries
		       ? goroutines->poll_due
		       : FOREVER;
}

static const struct go_request *request_at(const struct goroutines *goroutines, size_t index)
{
	const struct programs_settings *settings =
		&goroutines->config.context.programs->config.settings;

	return (const void *)((const char *)goroutines->requests +
			      index * go_request_size(settings));
}

/* Most requests are over before they are worth following. */
static int follow_requests(struct goroutines *goroutines)
{
	struct programs *programs = goroutines->config.context.programs;
	uint64_t youngest = MIN(programs->config.settings.threshold, poll_period(goroutines)) / 2;

	goroutines->request_count =
		programs_list_go_requests(programs, goroutines->connections, goroutines->requests);
	for (size_t i = 0; i < goroutines->request_count; i++) {
		const struct go_request *request = request_at(goroutines, i);
		uint32_t pid = (uint32_t)goroutines->connections[i].pid;
		struct entry *entry = find(goroutines, pid, request->goroutine.address);

		if (entry && entry->goroutine.known.id > request->goroutine.id) {
			programs_forget_go_request(programs, goroutines->connections[i]);
			continue;
		}
		if (entry || request->start + youngest < goroutines->polled_at)
			TRY(follow(goroutines, pid, pid, &request->goroutine, &entry));
		if (!entry)
			continue;
		if (programs->config.settings.keeps_requests)
			entry->goroutine.request = request->data;
		entry->goroutine.request_start = request->start;
		entry->goroutine.stretch_start = 0;
		entry->goroutine.known.processor = request->goroutine.processor;
		entry->connection = goroutines->connections[i];
		entry->listed_at = goroutines->polled_at;
	}
	return 0;
}

static bool is_due(const struct polled_wait *wait, uint64_t now)
{
	return now - MIN(now, wait->last_seen) >=
	       (wait->last_seen - wait->first_seen) / WAIT_PRECISION;
}

/* Returns whether it is still worth following. */
static int poll_entry(struct goroutines *goroutines, struct entry *entry)
{
	struct followed_goroutine *goroutine = &entry->goroutine;
	uint64_t now = goroutines->polled_at;
	bool has_request = entry->listed_at == now;
	/* The record of a request that has just ended may have yet to be read. */
	bool had_request = goroutine->request_start;

	if (!has_request)
		goroutine->request_start = 0;
	if (!had_request && !goroutine->stretch_start && now > entry->wanted_until &&
	    (!goroutine->wait.first_seen || goroutine->wait.purpose != PURPOSE_WORK))
		return false;
	if (!is_due(&goroutine->wait, now))
		return true;

	int is_alive = followed_goroutine_poll(&goroutines->config.context, goroutine,
					       runtime_of(goroutines, goroutine));

	if (!is_alive && has_request)
		programs_forget_go_request(goroutines->config.context.programs, entry->connection);
	return is_alive ?: had_request;
}

int goroutines_poll(struct goroutines *goroutines, uint64_t began)
{
	struct entry *entry, *next;
	bool has_work = false;

	goroutines->polled_at = clock_now();
	goroutines->last_process.pid = 0;
	TRY(follow_requests(goroutines));
	HASH_ITER(hh, goroutines->entries, entry, next)
	{
		int is_wanted = poll_entry(goroutines, entry);

		TRY(is_wanted);
		has_work |= is_wanted;
		if (is_wanted)
			continue;
		TRY(retire(goroutines, &entry->goroutine));
		HASH_DEL(goroutines->entries, entry);
		entry_destroy(entry);
	}
	goroutines->rested_at = MAX(goroutines->rested_at, goroutines->polled_at) +
				POLL_REST * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	goroutines->poll_due = MAX(goroutines->polled_at + poll_period(goroutines) +
					   (has_work ? 0 : IDLE_POLL_PERIOD),
				   goroutines->rested_at - MIN(goroutines->rested_at, REST_OWED));
	return 0;
}

int goroutines_drain(struct goroutines *goroutines)
{
	uint64_t horizon = clock_now() - SETTLING_TIME;

	for (struct entry *entry = goroutines->entries; entry; entry = entry->hh.next)
		if (entry->goroutine.track)
			TRY(goroutine_track_drain(entry->goroutine.track, horizon,
						  working_since(goroutines, entry),
						  goroutines->config.batches));
	return 0;
}

int goroutines_copy(const struct goroutines *goroutines, uint64_t end, struct batch_sink sink)
{
	for (const struct entry *entry = goroutines->entries; entry; entry = entry->hh.next)
		if (entry->goroutine.track)
			TRY(goroutine_track_copy(entry->goroutine.track, end, sink));
	return 0;
}

typedef int work_taker(struct goroutine_context *context, struct followed_goroutine *goroutine,
		       const struct served_work *work);

static int give_open_request(struct goroutines *goroutines, size_t index, work_taker *take)
{
	struct goroutine_context *context = &goroutines->config.context;
	const struct go_request *request = request_at(goroutines, index);
	struct entry *entry =
		find(goroutines, goroutines->connections[index].pid, request->goroutine.address);
	struct served_work work = { .record = { .start = request->start,
						.end = goroutines->polled_at,
						.kind = WORK_UNFINISHED,
						.serves_request = true } };

	/* One that has begun to answer may be a stream. */
	if (!entry || request->answered_at)
		return 0;
	work.goroutine = entry->goroutine.known;
	if (context->programs->config.settings.keeps_requests)
		work.request = request->data;
	return take(context, &entry->goroutine, &work);
}

int goroutines_find_stalls(struct goroutines *goroutines, struct interval began)
{
	for (size_t i = 0; i < goroutines->request_count; i++)
		if (request_at(goroutines, i)->start >= began.start &&
		    request_at(goroutines, i)->start < began.end)
			TRY(give_open_request(goroutines, i, followed_goroutine_add_stall));
	return 0;
}

int goroutines_end(struct goroutines *goroutines)
{
	for (size_t i = 0; i < goroutines->request_count; i++)
		TRY(give_open_request(goroutines, i, followed_goroutine_add_work));
	for (struct entry *entry = goroutines->entries; entry; entry = entry->hh.next)
		TRY(followed_goroutine_end(&goroutines->config.context, &entry->goroutine));
	goroutines->poll_due = FOREVER;
	return 0;
}
