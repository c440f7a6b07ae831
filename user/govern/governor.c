/*
 * The budget is an allowance that fills while the target is busy, and that hits draw on. While it
 * is overdrawn, the costliest functions of the stretch that drained it are muted until the rest
 * fit.
 */
#include "govern/governor.h"

#include "base/clock.h"
#include "base/error.h"

/* The allowance holds this much time's budget, which bounds the delay that one burst can add. */
#define BURST_TIME (100.0 * MILLISECOND)
/* An overdraft of up to this much time's budget is paid back before anything is retried. */
#define DEBT_TIME (30.0 * SECOND)
/*
 * Muting begins at the first of these parts of the budget and goes on to the second. Both are low,
 * as probes cost more in a real program than in a timing loop.
 */
#define TOLERATED 0.6
#define AIM 0.4
/* It goes much further where each further change is slow. */
#define SLOW_AIM 0.1
/* Tallies fade so that they describe at most this much time, or this much time's budget. */
#define WINDOW_TIME (100.0 * MILLISECOND)
/* Fewer hits are a call or two, and may be the very call that the user is looking for. */
#define FEWEST_HITS 16
/* If functions that have been slow cannot all stay, one must cost this many times another's to go
 * before it. */
#define SLOW_FAVOUR 8
/* Each change delays the next, so one that saves this many times less waits for a fresher picture.
 */
#define WIDEST_SPREAD 32

#define FIRST_RETRY (500 * MILLISECOND)
#define LAST_RETRY (128 * SECOND)
#define RETRY_GAP (100 * MILLISECOND)
#define RETRIED_AT_ONCE 8
#define SLOW_RETRY_GAP (30 * SECOND)
#define SLOW_RETRIED_AT_ONCE 32
/* For this long a retried function is muted again once it alone takes this part of the budget. */
#define PROBATION_TIME SECOND
#define PROBATION_SHARE 0.1

struct account {
	double hits; /* since the allowance was last full */
	double cost; /* in the window */
	double probation_hits, probation_cost;
	double share_when_muted; /* the highest */
	uint64_t retried_at, retry_at;
	uint64_t back_off; /* 0 until first muted */
	bool is_muted, is_kept, was_slow, is_tallied;
};

struct candidate {
	double rank;
	uint32_t function;
};

struct governor {
	double budget, aim, allowance;
	bool changes_are_slow;
	uint64_t last_look, last_retry, retry_gap;
	size_t retried_at_once;
	double window_time, window_load, window_cost;
	VEC(uint32_t) tallied;
	VEC(uint32_t) muted;
	VEC(struct candidate) candidates;
	struct account accounts[];
};

int governor_create(double budget, bool changes_are_slow, size_t function_count, uint64_t now,
		    struct governor **out)
{
	struct governor *governor =
		calloc(1, sizeof(*governor) + function_count * sizeof(struct account));

	if (!governor)
		return fail_memory();
	governor->budget = budget;
	governor->changes_are_slow = changes_are_slow;
	governor->allowance = budget * BURST_TIME;
	governor->last_look = governor->last_retry = now;
	governor->aim = changes_are_slow ? SLOW_AIM : AIM;
	governor->retry_gap = changes_are_slow ? SLOW_RETRY_GAP : RETRY_GAP;
	governor->retried_at_once = changes_are_slow ? SLOW_RETRIED_AT_ONCE : RETRIED_AT_ONCE;
	*out = governor;
	return 0;
}

void governor_destroy(struct governor *governor)
{
	if (!governor)
		return;
	vec_free(&governor->tallied);
	vec_free(&governor->muted);
	vec_free(&governor->candidates);
	free(governor);
}

uint64_t governor_look_cost(double budget)
{
	return MAX((uint64_t)(budget * BURST_TIME / 10), 100 * MICROSECOND);
}

void governor_forgive(struct governor *governor)
{
	governor->allowance = governor->budget * BURST_TIME;
}

void governor_keep(struct governor *governor, uint32_t function)
{
	governor->accounts[function].is_kept = true;
}

bool governor_is_muted(const struct governor *governor, uint32_t function)
{
	return governor->accounts[function].is_muted;
}

bool governor_ever_muted(const struct governor *governor, uint32_t function)
{
	return governor->accounts[function].back_off != 0;
}

double governor_muted_share(const struct governor *governor, uint32_t function)
{
	return governor->accounts[function].share_when_muted;
}

int governor_count(struct governor *governor, uint32_t function, double hits, double cost_ns,
		   bool was_slow)
{
	struct account *account = &governor->accounts[function];

	governor->window_cost += cost_ns;
	/* Its probes take a moment to go. */
	if (account->is_muted)
		return 0;
	account->hits += hits;
	account->cost += cost_ns;
	account->probation_hits += hits;
	account->probation_cost += cost_ns;
	account->was_slow = was_slow;
	if (account->is_tallied)
		return 0;
	account->is_tallied = true;
	return vec_push(&governor->tallied, function);
}

static void fade_window(struct governor *governor, double factor)
{
	governor->window_time *= factor;
	governor->window_load *= factor;
	governor->window_cost *= factor;
	vec_for_each(function, &governor->tallied) {
		struct account *account = &governor->accounts[*function];

		account->cost *= factor;
	}
}

static void clear_window(struct governor *governor)
{
	fade_window(governor, 0);
	vec_for_each(function, &governor->tallied) {
		governor->accounts[*function].hits = 0;
		governor->accounts[*function].is_tallied = false;
	}
	governor->tallied.count = 0;
}

/* A window full of hits is short, so the further over budget, the fresher the picture. */
static void shorten_window(struct governor *governor)
{
	double length =
		MAX(governor->window_time, governor->window_load / governor->budget) / WINDOW_TIME;

	if (length > 1)
		fade_window(governor, 0.5 / length);
}

/* The program speeds up as probes go, so its own time is what counts. */
static double own_time(const struct governor *governor)
{
	return MAX(governor->window_time - governor->window_load, governor->window_time / 10);
}

static int mute(struct governor *governor, uint32_t function, struct decisions *decisions)
{
	struct account *account = &governor->accounts[function];

	account->share_when_muted =
		MAX(account->share_when_muted, account->cost / MAX(own_time(governor), 1));

	account->is_muted = true;
	account->hits = account->cost = 0;
	account->back_off =
		account->back_off ? MIN(4 * account->back_off, LAST_RETRY) : FIRST_RETRY;
	account->retry_at = governor->last_look + account->back_off;
	TRY(vec_push(&governor->muted, function));
	return vec_push(&decisions->mute.list, function);
}

static int mute_failed_retries(struct governor *governor, double busy_share,
			       struct decisions *decisions)
{
	vec_for_each(function, &governor->tallied) {
		const struct account *account = &governor->accounts[*function];
		uint64_t since = governor->last_look - account->retried_at;

		if (account->back_off && !account->is_muted && since < PROBATION_TIME &&
		    account->probation_hits >= FEWEST_HITS &&
		    account->probation_cost > PROBATION_SHARE * governor->budget * (double)since *
						      busy_share *
						      (account->was_slow ? SLOW_FAVOUR : 1))
			TRY(mute(governor, *function, decisions));
	}
	return 0;
}

/* What the whole budget comes to for the window's hits, over every thread. */
static double affordable_cost(const struct governor *governor)
{
	return governor->budget * own_time(governor) * governor->window_cost /
	       MAX(governor->window_load, 1);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->rank, a->rank) ?: COMPARE(a->function, b->function);
}

static double cost_of_slow_functions(const struct governor *governor)
{
	double cost = 0;

	vec_for_each(function, &governor->tallied)
		if (governor->accounts[*function].was_slow &&
		    !governor->accounts[*function].is_kept)
			cost += governor->accounts[*function].cost;
	return cost;
}

static int mute_costliest(struct governor *governor, struct decisions *decisions)
{
	double affordable = affordable_cost(governor), kept_cost = 0, cost = 0;

	bool spares_slow = cost_of_slow_functions(governor) <= TOLERATED * affordable;

	governor->candidates.count = 0;
	vec_for_each(function, &governor->tallied) {
		const struct account *account = &governor->accounts[*function];

		bool is_spared = account->is_kept || (account->was_slow && spares_slow);

		*(is_spared ? &kept_cost : &cost) += account->cost;
		if (!is_spared && account->hits >= FEWEST_HITS)
			TRY(vec_push(&governor->candidates,
				     (struct candidate){
					     account->cost / (account->was_slow ? SLOW_FAVOUR : 1),
					     *function }));
	}
	/* If kept functions alone break the budget, muting all the others would not mend it. */
	if (cost <= MAX(TOLERATED * affordable - kept_cost, TOLERATED * affordable / 4))
		return 0;
	affordable = MAX(governor->aim * affordable - kept_cost, governor->aim * affordable / 4);
	vec_sort(&governor->candidates, compare_candidates);
	vec_for_each(candidate, &governor->candidates) {
		if (cost <= affordable ||
		    (!governor->changes_are_slow &&
		     candidate->rank * WIDEST_SPREAD < governor->candidates.items[0].rank))
			break;
		cost -= governor->accounts[candidate->function].cost;
		TRY(mute(governor, candidate->function, decisions));
	}
	return 0;
}

static int retry_some(struct governor *governor, struct decisions *decisions)
{
	uint64_t now = governor->last_look;
	size_t still_muted = 0;

	governor->last_retry = now;
	TRY(vec_reserve(&decisions->retry.list, governor->retried_at_once));
	vec_for_each(function, &governor->muted) {
		struct account *account = &governor->accounts[*function];

		if (account->retry_at > now ||
		    decisions->retry.list.count == governor->retried_at_once) {
			governor->muted.items[still_muted++] = *function;
			continue;
		}
		account->is_muted = false;
		account->retried_at = now;
		account->probation_hits = account->probation_cost = 0;
		decisions->retry.list.items[decisions->retry.list.count++] = *function;
	}
	governor->muted.count = still_muted;
	return 0;
}

int governor_decide(struct governor *governor, uint64_t now, struct load load,
		    struct decisions *decisions)
{
	double elapsed = (double)(now - governor->last_look) * load.busy_share,
	       full = governor->budget * BURST_TIME;
	double refilled = governor->allowance + governor->budget * elapsed;

	decisions->mute.list.count = decisions->retry.list.count = 0;
	governor->last_look = now;
	governor->allowance =
		MAX(MIN(refilled, full) - load.cost_ns, -governor->budget * DEBT_TIME);
	governor->window_time += elapsed;
	governor->window_load += load.cost_ns;
	TRY(mute_failed_retries(governor, load.busy_share, decisions));
	if (governor->allowance < 0)
		TRY(mute_costliest(governor, decisions));
	if (refilled < full || governor->allowance < 0) {
		shorten_window(governor);
		return 0;
	}
	/* All is well, so whatever drains the allowance next starts from here. */
	clear_window(governor);
	return now - governor->last_retry >= governor->retry_gap ? retry_some(governor, decisions)
								 : 0;
}
