#include "report/cause_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "trace/vocabulary.h"

#define NOTABLE_PERCENT 20
/* A server's own lock is known by the names of the functions that wait for it. */
#define LOCK_FRAMES 8

/* What the kernel was doing, if a function on its stack tells. The first that matches counts. */
static const char *find_kernel_work(const struct incident *incident)
{
	static const struct {
		const char *function, *meaning;
	} known[] = {
		{ "try_to_compact_pages", "compacting memory" },
		{ "try_to_free_", "reclaiming memory" },
		{ "reclaim_high", "reclaiming memory" },
		{ "balance_dirty_pages", "held back until dirty pages are written" },
		{ "jbd2_log_wait_commit", "waiting for a journal commit" },
		{ "wait_transaction_locked", "waiting for a journal commit" },
		{ "xfs_log_force", "waiting for a journal commit" },
		{ "btrfs_commit_transaction", "waiting for a journal commit" },
		{ "do_swap_page", "in a page fault, swapping in" },
		{ "filemap_fault", "in a page fault on a file" },
		{ "folio_wait_writeback", "waiting for data to be written" },
		{ "blkdev_issue_flush", "waiting for the disk to flush" },
		{ "handle_mm_fault", "in a page fault" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		vec_for_each(note, &incident->facts)
			if (note->fact.kind == FACT_KERNEL_FRAME &&
			    text_starts_with(note->fact.text, known[i].function))
				return known[i].meaning;
	return NULL;
}

bool kernel_stack_is_telling(const struct incident *incident)
{
	static const char *const plain[] = { "futex", "poll",  "select", "sleep",
					     "flock", "semop", "wait" };

	for (size_t i = 0; incident->system_call && i < ARRAY_SIZE(plain); i++)
		if (strstr(incident->system_call, plain[i]))
			return find_kernel_work(incident);
	return incident_fact(incident, FACT_KERNEL_FRAME);
}

static bool waits_for_lock(const struct incident *incident)
{
	for (size_t i = incident->stack.count - MIN(incident->stack.count, LOCK_FRAMES);
	     i < incident->stack.count; i++) {
		const char *name = incident->stack.items[i].text.name;

		if (strstr(name, "Lock") || strstr(name, "_lock") || strstr(name, "rwlock") ||
		    strstr(name, "sem_wait"))
			return true;
	}
	return incident_fact(incident, FACT_LOCK);
}

/* `fact` is FACT_CULPRIT or FACT_QUEUE. */
static void add_thread(struct line_writer *out, const struct incident_fact *fact)
{
	if (fact->kind == FACT_CULPRIT && fact->culprit.goroutine)
		line_add(out, "goroutine %" PRIu64, fact->culprit.goroutine);
	else if (!fact->culprit.pid)
		line_add(out, "%s (outside this pid namespace)", fact->text);
	else if (fact->culprit.pid == fact->culprit.tid)
		line_add(out, "%s (%" PRIu64 ")", fact->text, fact->culprit.pid);
	else
		line_add(out, "%s (%" PRIu64 ", thread %" PRIu64 ")", fact->text, fact->culprit.pid,
			 fact->culprit.tid);
}

static void add_block(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *culprit = incident_fact(incident, FACT_CULPRIT),
				   *queue = incident_fact(incident, FACT_QUEUE);
	const char *object =
		incident_text(incident, FACT_FILE) ?: incident_text(incident, FACT_PEER);
	const char *lock = incident_text(incident, FACT_LOCK),
		   *park_reason = incident_text(incident, FACT_PARK_REASON);
	bool is_lock = culprit && waits_for_lock(incident);

	line_add(out, "blocked");
	if (lock && strcmp(lock, LOCK_GIL) == 0)
		line_add(out, " on " LOCK_GIL);
	else if (is_lock)
		line_add(out, " on a lock");
	else if (park_reason)
		line_add(out, " in %s", park_reason);
	else if (incident->system_call)
		line_add(out, " in %s", incident->system_call);
	if (object)
		line_add(out, " on %s", object);
	if (culprit) {
		line_add(out, is_lock ? " that " : ", waiting for ");
		add_thread(out, culprit);
		line_add(out, "%s", is_lock ? " held" : "");
	}
	if (!queue)
		return;
	if (culprit && culprit->culprit.goroutine) {
		line_add(out, ", behind %" PRIu64 " more", queue->queue.length);
		return;
	}
	line_add(out, ", behind ");
	add_thread(out, queue);
	if (queue->queue.length > 1)
		line_add(out, " and %" PRIu64 " more", queue->queue.length - 1);
}

static void add_quota(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *quota = incident_fact(incident, FACT_QUOTA);

	if (!quota) {
		line_add(out, " by a cgroup's CPU quota");
		return;
	}
	line_add(out, " by the CPU quota of cgroup %s, %s", quota->text,
		 TIME_TEXT(quota->quota.ns));
	line_add(out, " in every %s", TIME_TEXT(quota->quota.period_ns));
}

static void add_rival(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *rival = incident_fact(incident, FACT_CULPRIT),
				   *thread = incident_fact(incident, FACT_THREAD_NAME);

	line_add(out, thread && thread->goroutine && !rival ? "runnable, but not scheduled"
							    : "waiting for a CPU");
	if (!rival)
		return;
	line_add(out, " that ");
	add_thread(out, rival);
	line_add(out, " had");
}

static void add_plain_cause(struct line_writer *out, const struct incident *incident)
{
	const char *stopper = incident_text(incident, FACT_STOPPER),
		   *work = find_kernel_work(incident);

	if (incident->cause == CAUSE_BLOCKED)
		add_block(out, incident);
	else if (incident->cause == CAUSE_RUNNABLE)
		add_rival(out, incident);
	else
		line_add(out, "%s", cause_name(incident->cause) ?: "slow");
	if (incident->cause == CAUSE_THROTTLED)
		add_quota(out, incident);
	if (incident->cause == CAUSE_RUNNING && incident_fact(incident, FACT_KERNEL_FRAME))
		line_add(out, " in the kernel");
	if (stopper && strcmp(stopper, STOPPER_RUNTIME) == 0)
		line_add(out, " by the runtime, in a pause of all threads");
	else if (stopper)
		line_add(out, " by a %s", stopper);
	if (work)
		line_add(out, ", %s", work);
}

static void add_cause(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *runtime = incident_fact(incident, FACT_RUNTIME);

	if (runtime && runtime->runtime.pauses_all_threads)
		line_add(out, "a pause of all threads%s",
			 incident_is_collection(incident) ? " to collect garbage" : "");
	else if (incident_is_collection(incident))
		line_add(out, "collecting garbage");
	else
		add_plain_cause(out, incident);
	if (runtime && runtime->runtime.blocks_event_loop)
		line_add(out, ", blocking the event loop");
}

void cause_and_function_add(struct line_writer *out, const struct trace_catalog *catalog,
			    const struct incident *incident)
{
	const struct trace_method *function = incident_function(incident);

	add_cause(out, incident);
	if (function && incident->cause != CAUSE_STOPPED) {
		line_add(out, ", in ");
		function_name_add(out, catalog, function->text.name);
		source_add(out, incident_source(incident, FACT_SOURCE, incident->function), true);
	}
	if (!function)
		line_add(out, ", with no stack sample");
}

void lesser_causes_add(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *fact = incident_fact(incident, FACT_SPLIT),
				   *overhead = incident_fact(incident, FACT_OVERHEAD),
				   *runtime = incident_fact(incident, FACT_RUNTIME);
	enum cause cause = incident->cause;

	if (runtime && !incident_is_collection(incident) &&
	    runtime->runtime.collecting_percent >= NOTABLE_PERCENT)
		line_add(out, "; %" PRIu64 "%% collecting garbage",
			 runtime->runtime.collecting_percent);
	if (overhead)
		line_add(out, "; about %" PRIu64 "%% due to tracer", overhead->percent);
	if (!fact)
		return;
	if (cause != CAUSE_BLOCKED && cause != CAUSE_STOPPED &&
	    fact->split.blocked_percent >= NOTABLE_PERCENT)
		line_add(out, "; %" PRIu64 "%% blocked", fact->split.blocked_percent);
	if (fact->split.runnable_percent >= NOTABLE_PERCENT)
		line_add(out, "; %" PRIu64 "%% waiting for a CPU", fact->split.runnable_percent);
	if (fact->split.throttled_percent < NOTABLE_PERCENT)
		return;
	line_add(out, "; %" PRIu64 "%% throttled", fact->split.throttled_percent);
	if (cause != CAUSE_THROTTLED)
		add_quota(out, incident);
}

void request_add(struct line_writer *out, const char *request, size_t width)
{
	char cut[FIELD_SIZE];
	size_t length = text_escape(request, cut, MIN(width, sizeof(cut)));

	line_add(out, "%s%s", cut, request[length] ? "..." : "");
}

static void add_state(struct line_writer *out, const struct incident *incident, const char *state)
{
	const char *system_call = incident_text(incident, FACT_CULPRIT_SYSTEM_CALL)
					  ?: incident_text(incident, FACT_CULPRIT_PARK_REASON);

	if (strcmp(state, STATE_IDLE) == 0)
		line_add(out, waits_for_lock(incident)
				      ? "idle and kept the lock, as in an open transaction"
				      : "idle, waiting for input");
	else if (strcmp(state, STATE_DEADLOCKED) == 0)
		line_add(out, "waiting for this thread, so the two are deadlocked");
	else if (system_call)
		line_add(out, "%s in %s", state, system_call);
	else
		line_add(out, "%s", state);
}

static void add_culprit_id(struct line_writer *out, const struct incident *incident)
{
	const struct incident_fact *culprit = incident_fact(incident, FACT_CULPRIT);

	line_add(out, "   %s%" PRIu64, culprit->culprit.goroutine ? "goroutine " : "",
		 culprit->culprit.goroutine ?: culprit->culprit.tid);
}

static void print_activity(struct line_writer *out, const struct trace_catalog *catalog,
			   const struct incident *incident, const char *state, size_t width)
{
	const char *request = incident_text(incident, FACT_CULPRIT_REQUEST);
	bool is_idle = strcmp(state, STATE_IDLE) == 0;
	struct stack_names names;

	stack_names_of_facts(incident, FACT_CULPRIT_FRAME, &names);
	if (incident->cause == CAUSE_RUNNABLE && !names.count)
		return;
	add_culprit_id(out, incident);
	line_add(out, " was ");
	add_state(out, incident, state);
	if (request) {
		line_add(out, is_idle ? ", after: " : ", serving: ");
		request_add(out, request, width);
	}
	line_end(out);
	if (!names.count || (is_idle && request))
		return;
	line_add(out, "     ");
	stack_add(out, catalog, &names, width);
	line_end(out);
}

void culprit_print(struct line_writer *out, const struct trace_catalog *catalog,
		   const struct incident *incident, size_t width)
{
	const struct incident_fact *culprit = incident_fact(incident, FACT_CULPRIT);
	const char *state = incident_text(incident, FACT_CULPRIT_STATE);
	struct stack_names names;

	if (!culprit)
		return;
	if (state)
		print_activity(out, catalog, incident, state, width);
	stack_names_of_facts(incident, FACT_RELEASE_FRAME, &names);
	if (!names.count)
		return;
	add_culprit_id(out, incident);
	line_add(out, " %s in ", waits_for_lock(incident) ? "let go" : "woke it");
	stack_add(out, catalog, &names, width - width / 4);
	line_end(out);
}
