#include "probes/checker.h"

#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/last_closer.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/wake_timer.h"
#include "plan/self_reads.h"
#include "probes/spot_check.h"
#include "trace/vocabulary.h"

/* A function that has not returned for so long is the loop, and its callees are the suspects. */
#define LOOP_SILENCE (100 * MILLISECOND)
/* The same, for one that has never been seen to return. */
#define FIRST_SILENCE (20 * MILLISECOND)
/* A function that no sample has shown for so long is no longer checked. */
#define SUSPICION_LIFE SECOND
/* Its probes stay registered for this long, as registering is slow. */
#define REGISTRATION_LIFE (10 * SECOND)
#define WAKE_TIMER_PERIOD (100 * MILLISECOND)
/* Planning may take this much of the checker's time at once, and then only the budget's share. */
#define PLANNING_BURST (40 * MILLISECOND)
#define PLAN_ROOM ((struct plan_size){ 1024, 16384 })

struct checker {
	struct checker_config config;
	struct plan *plan;
	struct tracefs *tracefs; /* NULL until the first check */
	struct idmap refused;	 /* functions that cannot be checked, by process */
	struct checked_function checks[MAX_SPOT_CHECKS];
	struct wake_timer wake_timer;
	uint64_t wake_timer_set_at;
	uint64_t planning_paid_at; /* when the budget will have covered the planning so far */
	uint64_t count;
	bool has_given_up;
	struct task task;

	int offer_fd;
	pthread_mutex_t lock; /* over the offer */
	struct suspect_stack offer;
};

int checker_create(const struct checker_config *config, struct checker **out)
{
	AUTO(checker) checker = calloc(1, sizeof(*checker));
	struct plan_options options = { .selection = config->selection,
					.exits = EXITS_INSTRUCTION,
					.starts_empty = true };

	if (!checker)
		return fail_memory();
	checker->config = *config;
	pthread_mutex_init(&checker->lock, NULL);
	checker->offer_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (checker->offer_fd < 0)
		return fail(errno, "cannot prepare spot checks: %s", strerror(errno));
	TRY(wake_timer_init(&checker->wake_timer));
	TRY(plan_create(config->image, &options, &checker->plan));
	TRY(plan_reserve(checker->plan, PLAN_ROOM));
	*out = TAKE(checker);
	return 0;
}

void checker_destroy(struct checker *checker)
{
	if (!checker)
		return;
	checker_stop(checker);
	if (checker->tracefs) {
		tracefs_destroy(checker->tracefs);
		last_closer_release();
	}
	wake_timer_deinit(&checker->wake_timer);
	idmap_deinit(&checker->refused);
	plan_destroy(checker->plan);
	cleanup_fd(&checker->offer_fd);
	free(checker);
}

/* Only the newest is kept, as more will come. */
static void offer(void *context, const struct suspect_stack *stack)
{
	struct checker *checker = context;

	LOCK_SCOPE(&checker->lock);
	checker->offer = *stack;
	eventfd_write(checker->offer_fd, 1);
}

struct suspect_sink checker_sink(struct checker *checker)
{
	return (struct suspect_sink){ checker, offer };
}

static struct suspect_stack take_offer(struct checker *checker)
{
	LOCK_SCOPE(&checker->lock);
	eventfd_read(checker->offer_fd, &(eventfd_t){ 0 });
	return checker->offer;
}

static uint64_t key_of(pid_t pid, uint64_t start)
{
	return (uint64_t)pid << 40 ^ start;
}

static int refuse(struct checker *checker, pid_t pid, uint64_t start)
{
	if (idmap_find(&checker->refused, key_of(pid, start), &(uint32_t){ 0 }))
		return 0;
	return idmap_add(&checker->refused, key_of(pid, start), 0);
}

static const struct planned_function *function_of(const struct checker *checker,
						  const struct checked_function *check)
{
	return &checker->plan->functions.items[check->function];
}

static struct checked_function *find_check(struct checker *checker, pid_t pid, uint64_t start)
{
	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++)
		if (checker->checks[i].pid == pid &&
		    function_of(checker, &checker->checks[i])->range.start == start)
			return &checker->checks[i];
	return NULL;
}

static bool is_wanted(const struct checked_function *check, uint64_t now)
{
	return check->pid && now < check->wanted_at + SUSPICION_LIFE;
}

/* This takes long, and no other probes may stay in meanwhile, as nothing would remove them. */
static void drop_check(struct checker *checker, struct checked_function *check)
{
	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++)
		spot_check_remove(&checker->checks[i]);
	spot_check_deinit(check, checker->tracefs);
}

/* A free one, or else one that is no longer wanted, or NULL. */
static struct checked_function *find_room(struct checker *checker)
{
	struct checked_function *oldest = checker->checks;

	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++) {
		if (!checker->checks[i].pid)
			return &checker->checks[i];
		if (checker->checks[i].wanted_at < oldest->wanted_at)
			oldest = &checker->checks[i];
	}
	return is_wanted(oldest, clock_now()) ? NULL : oldest;
}

static bool has_standing_probes(const struct checker *checker, pid_t pid, uint64_t module_serial,
				uint64_t start)
{
	struct plan *plan = checker->config.standing_plan;

	if (!plan || programs_samples_process(checker->config.programs, pid))
		return false;
	LOCK_SCOPE(&plan->lock);
	vec_for_each(file, &plan->files) {
		uint32_t function = file->module->serial == module_serial
					    ? plan_find_function(plan, file->module, start)
					    : NO_FUNCTION;

		if (function != NO_FUNCTION)
			return checker->config.programs->functions[function].live_since != NOT_LIVE;
	}
	return false;
}

/* Returns whether the function can be checked in this process. */
static int plan_suspect(struct checker *checker, const struct image *view, uint64_t start,
			uint32_t *function)
{
	struct module *executable = view->modules.items[0];
	const struct symbol *symbol = symbol_table_find(&executable->symbols, start);

	if (executable->file.is_go || process_debugger(view->pid) ||
	    !selection_shows(checker->config.selection, executable, symbol) ||
	    (symbol && strcmp(symbol->name, "main") == 0))
		return false;
	TRY(plan_add_function(checker->plan, view, (struct code_location){ executable, start },
			      function));
	if (*function == NO_FUNCTION || !spot_check_suits(checker->plan, *function))
		return false;

	int is_read = self_reads_meet_sites(checker->plan, view, executable);

	return is_read < 0 ? is_read : !is_read;
}

static int open_tracefs(struct checker *checker)
{
	if (checker->tracefs)
		return 0;
	TRY(tracefs_create(&checker->tracefs));
	last_closer_acquire();
	return 0;
}

static int add_check(struct checker *checker, const struct suspect_stack *stack,
		     const struct suspect *suspect, struct checked_function *check)
{
	AUTO(image) view = NULL;
	struct check_request request = { .programs = checker->config.programs,
					 .plan = checker->plan,
					 .label = suspect->label };
	int suits = image_create_view(checker->config.image->cache, stack->pid, &view) == 0 &&
		    view->modules.items[0]->serial == stack->module_serial;

	if (suits)
		TRY(suits = plan_suspect(checker, view, suspect->start, &request.function));
	if (!suits)
		return refuse(checker, stack->pid, suspect->start);
	TRY(open_tracefs(checker));
	if (check->pid)
		drop_check(checker, check);
	request.tracefs = checker->tracefs;
	request.index = (uint32_t)(check - checker->checks);

	int result = spot_check_init(check, &request, TAKE(view));

	if (result < 0)
		drop_check(checker, check);
	return result == -ESTALE ? refuse(checker, stack->pid, suspect->start) : result;
}

static int add_check_if_affordable(struct checker *checker, const struct suspect_stack *stack,
				   const struct suspect *suspect)
{
	struct checked_function *room = find_room(checker);
	uint64_t now = clock_now(), began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	double budget = checker->config.budget;

	if (!room)
		warn_in_report(
			checker->config.warnings, WARNING_NOT_CHECKED,
			"some hot functions got no spot checks, as %d at a time can have them",
			MAX_SPOT_CHECKS);
	if (!room || checker->planning_paid_at > now + (uint64_t)(PLANNING_BURST / budget))
		return 0;

	int result = add_check(checker, stack, suspect, room);

	checker->planning_paid_at =
		MAX(checker->planning_paid_at, now) +
		(uint64_t)((double)(clock_read(CLOCK_THREAD_CPUTIME_ID) - began) / budget);
	return result;
}

static bool is_a_loop(const struct checked_function *check, uint64_t now)
{
	return check->placed_at && !spot_check_has_ended(check) &&
	       now - check->placed_at > (check->ended_at ? LOOP_SILENCE : FIRST_SILENCE);
}

static int consider(struct checker *checker, const struct suspect_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		const struct suspect *suspect = &stack->functions[i];
		struct checked_function *check = find_check(checker, stack->pid, suspect->start);

		if (idmap_find(&checker->refused, key_of(stack->pid, suspect->start),
			       &(uint32_t){ 0 }) ||
		    has_standing_probes(checker, stack->pid, stack->module_serial, suspect->start))
			continue;
		if (!check)
			TRY(add_check_if_affordable(checker, stack, suspect));
		if (!(check = find_check(checker, stack->pid, suspect->start)))
			continue;
		check->wanted_at = clock_now();
		if (!is_a_loop(check, check->wanted_at))
			break;
	}
	return 0;
}

static size_t count_hot(const struct checker *checker, uint64_t now)
{
	size_t count = 0;

	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++)
		count +=
			is_wanted(&checker->checks[i], now) && !is_a_loop(&checker->checks[i], now);
	return count;
}

static uint64_t due_time(const struct checked_function *check)
{
	if (!__atomic_load_n(&check->shared->is_suspected, __ATOMIC_SEQ_CST))
		return check->due_at;
	return MIN(check->due_at, check->suspicion_paid_at);
}

/* Removes, rests or places one function's probes, as is due. */
static int step(struct checker *checker, struct checked_function *check)
{
	uint64_t now = clock_now();

	if (!check->pid)
		return 0;
	if (file_lease_is_broken(&check->lease) || now > check->wanted_at + REGISTRATION_LIFE) {
		drop_check(checker, check);
		return 0;
	}
	if (spot_check_has_ended(check)) {
		spot_check_remove(check);
		check->ended_at = now;
		check->periods =
			check_periods(check->cost, count_hot(checker, now), checker->config.budget);
		check->due_at = now + check->periods.routine;
		check->shared->callers_hash = 0;
		__atomic_store_n(&check->shared->is_suspected, false, __ATOMIC_SEQ_CST);
		__atomic_fetch_add(&checker->count, 1, __ATOMIC_RELAXED);
	}
	if (!is_wanted(check, now))
		spot_check_remove(check);
	if (!is_wanted(check, now) || check->placed_at || now < due_time(check))
		return 0;
	if (now < check->due_at)
		check->suspicion_paid_at =
			MAX(check->suspicion_paid_at, now) + check->periods.suspected;

	int result = spot_check_place(check, checker->tracefs);

	if (result != -ESTALE && result != -ESRCH)
		return result;
	check->wanted_at = 0;
	return refuse(checker, check->pid, function_of(checker, check)->range.start);
}

static int step_all(struct checker *checker, uint64_t *due)
{
	uint64_t now = clock_now();
	bool is_busy = false;

	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++)
		is_busy |= is_wanted(&checker->checks[i], now);
	if (!is_busy || now >= checker->wake_timer_set_at + WAKE_TIMER_PERIOD) {
		wake_timer_put_back(&checker->wake_timer, is_busy);
		checker->wake_timer_set_at = is_busy ? now : 0;
	}
	*due = FOREVER;
	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++) {
		struct checked_function *check = &checker->checks[i];

		TRY(step(checker, check));
		if (check->pid)
			*due = MIN(*due, now + WAKE_TIMER_PERIOD);
		if (is_wanted(check, now) && !check->placed_at)
			*due = MIN(*due, due_time(check));
	}
	return 0;
}

static int check_until_stopped(struct checker *checker)
{
	struct programs *programs = checker->config.programs;
	struct pollfd events[] = {
		{ .fd = checker->task.stop_fd, .events = POLLIN },
		{ .fd = programs_wakeup_fd(programs, WAKE_CHECKER), .events = POLLIN },
		{ .fd = checker->offer_fd, .events = POLLIN },
	};

	for (uint64_t due = 0;
	     clock_poll_until(events, ARRAY_SIZE(events), due) <= 0 || !events[0].revents;) {
		programs_clear_wakeup(programs, WAKE_CHECKER);
		TRY(step_all(checker, &due));
		if (events[2].revents) {
			struct suspect_stack stack = take_offer(checker);

			TRY(consider(checker, &stack));
			TRY(step_all(checker, &due));
		}
	}
	return 0;
}

/* The recording is still of use without spot checks, so a failure only ends those. */
static int run(void *context)
{
	struct checker *checker = context;

	thread_set_urgent(true);
	checker->has_given_up = check_until_stopped(checker) < 0;
	for (size_t i = 0; i < MAX_SPOT_CHECKS; i++)
		drop_check(checker, &checker->checks[i]);
	wake_timer_put_back(&checker->wake_timer, false);
	checker->wake_timer_set_at = 0;
	if (checker->has_given_up)
		warn_in_report(checker->config.warnings, WARNING_NOT_CHECKED,
			       "hot functions got no spot checks: %s", error_message());
	return 0;
}

int checker_start(struct checker *checker)
{
	return checker->has_given_up ? 0 : task_start(&checker->task, run, checker);
}

int checker_stop(struct checker *checker)
{
	return task_stop(&checker->task);
}

uint64_t checker_count(const struct checker *checker)
{
	return __atomic_load_n(&checker->count, __ATOMIC_RELAXED);
}
