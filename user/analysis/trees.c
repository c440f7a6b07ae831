#include "analysis/trees.h"

#include <string.h>

#include "analysis/reason.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "trace/vocabulary.h"

#define MAX_REPEATS 3
#define MAX_WAITS 3
#define MAX_BUSY_RUNS 3
#define MAX_CHECKED_FOR_MUTING 1000 /* functions */
#define MAX_SHOWN_CALLEES 12
#define MAX_MEASURED_ROWS 48
#define DEEPEST_ROW 2100 /* below the subject */
/* An inferred row is shown if it has at least 1/this of the measured call around it. */
#define SMALLEST_PART 20
#define NONE UINT32_MAX

/* What is known of one of the longest calls, at the same index. */
struct call_state {
	uint32_t caller;
	struct call_tree *tree; /* that shows it, or NULL */
	uint32_t row;
	uint32_t measured; /* the nearest measured call, itself included, or NONE */
	uint32_t callees_shown, rows_shown;
	uint32_t callee_methods[MAX_SHOWN_CALLEES];
	uint32_t running_callee; /* or NONE */
	bool is_in_muted;	 /* in or itself a sampled frame of a muted function */
	bool is_in_busy_run;
	bool holds_block;    /* a blocked wait is in it */
	bool is_in_finished; /* in or itself a finished call that could be a subject */
};

struct chooser {
	const struct trace_catalog *catalog;
	const struct call *calls;
	size_t count;
	bool only_samples;
	struct tree_limits limits;
	struct call_trees *trees;
	struct call_state *states;
	bool *is_muted;	     /* by method */
	struct idmap merged; /* from a tree, a row and a method to the row under that one */
};

static const struct trace_method *method_of(const struct chooser *chooser, uint32_t index)
{
	return &chooser->catalog->methods.items[chooser->calls[index].method];
}

static enum method_role role_of(const struct chooser *chooser, uint32_t index)
{
	return trace_method_role(method_of(chooser, index));
}

static bool can_be_subject(const struct chooser *chooser, uint32_t index)
{
	return role_of(chooser, index) == (chooser->only_samples ? ROLE_SAMPLED : ROLE_MEASURED);
}

static bool is_running(const struct chooser *chooser, uint32_t index)
{
	return chooser->calls[index].flags & CALL_STILL_RUNNING;
}

static int link_callers(struct chooser *chooser)
{
	CLEANUP(idmap_deinit) struct idmap by_serial = { 0 };

	for (uint32_t i = 0; i < chooser->count; i++) {
		const struct call *call = &chooser->calls[i];
		struct call_state *state = &chooser->states[i];

		state->caller = state->measured = state->running_callee = NONE;
		if (idmap_find(&by_serial, call->parent, &state->caller)) {
			struct call_state *caller = &chooser->states[state->caller];

			caller->running_callee =
				is_running(chooser, i) ? i : caller->running_callee;
			state->measured = caller->measured;
			state->is_in_finished = caller->is_in_finished;
			state->is_in_muted = caller->is_in_muted;
		}
		state->measured = call->flags & CALL_INFERRED ? state->measured : i;
		state->is_in_finished |= can_be_subject(chooser, i) && !is_running(chooser, i);
		state->is_in_muted |= chooser->is_muted[call->method];
		TRY(idmap_add(&by_serial, call->serial, i));
	}
	return 0;
}

static int add_row(struct call_tree *tree, const struct call *call, uint32_t parent)
{
	bool counts_callees = !(call->flags & (CALL_INFERRED | CALL_STILL_RUNNING));

	return vec_push(&tree->rows,
			(struct tree_row){ call, call->start, call->duration, 1, call->callee_ns,
					   counts_callees ? call->measured_callees : 0,
					   counts_callees ? call->measured_ns : 0, parent });
}

/* Adds a tree of the call and its callers. The list has room, so its trees never move. */
static int add_tree(struct chooser *chooser, uint32_t index, struct tree_list *trees)
{
	struct call_tree *tree = &trees->list.items[trees->list.count++];
	uint32_t count = 0;

	tree->subject = &chooser->calls[index];
	for (uint32_t at = index; at != NONE; at = chooser->states[at].caller)
		TRY(add_row(tree, &chooser->calls[at], count++));
	for (uint32_t i = 0; i < count / 2; i++) {
		struct tree_row outer = tree->rows.items[count - 1 - i];

		tree->rows.items[count - 1 - i] = tree->rows.items[i];
		tree->rows.items[i] = outer;
	}
	for (uint32_t i = 0; i < count; i++) {
		tree->rows.items[i].parent = i - 1;
		tree->rows.items[i].hidden_callees *= i + 1 == count;
	}
	return 0;
}

/* The same, and lets the call's callees join the tree as they are offered. */
static int add_tree_for_callees(struct chooser *chooser, uint32_t index, struct tree_list *trees)
{
	TRY(add_tree(chooser, index, trees));
	chooser->states[index].tree = vec_last(&trees->list);
	chooser->states[index].row = (uint32_t)vec_last(&trees->list)->rows.count - 1;
	return 0;
}

static bool has_room(const struct chooser *chooser, const struct tree_list *trees, size_t most,
		     uint32_t index)
{
	size_t repeats = 0;

	vec_for_each(tree, &trees->list)
		repeats += tree->subject->method == chooser->calls[index].method;
	return trees->list.count < most && (repeats < MAX_REPEATS || chooser->limits.any_repeats) &&
	       !(chooser->calls[index].flags & CALL_REPORTED);
}

static int offer_measured_callee(struct chooser *chooser, uint32_t index,
				 const struct call_state *caller)
{
	const struct call *call = &chooser->calls[index];
	struct call_tree *tree = caller->tree;
	struct call_state *subject = &chooser->states[tree->subject - chooser->calls];
	struct call_state *owner =
		caller->measured == NONE ? subject : &chooser->states[caller->measured];
	size_t repeats = 0;

	for (uint32_t i = 0; i < owner->callees_shown; i++)
		repeats += owner->callee_methods[i] == call->method;
	if (repeats == MAX_REPEATS || owner->callees_shown == MAX_SHOWN_CALLEES ||
	    subject->rows_shown + 1 == MAX_MEASURED_ROWS)
		return 0;
	owner->callee_methods[owner->callees_shown++] = call->method;
	subject->rows_shown++;
	tree->rows.items[owner->row].hidden_callees--;
	tree->rows.items[owner->row].hidden_ns -= call->duration;
	chooser->states[index].tree = tree;
	chooser->states[index].row = (uint32_t)tree->rows.count;
	return add_row(tree, call, caller->row);
}

static int offer_inferred_callee(struct chooser *chooser, uint32_t index,
				 const struct call_state *caller)
{
	const struct call *call = &chooser->calls[index];
	struct call_tree *tree = caller->tree;
	struct call_state *state = &chooser->states[index];
	uint64_t key = (uint64_t)(tree->subject - chooser->calls) << 47 ^
		       (uint64_t)caller->row << 30 ^ call->method;

	/* The calls that finished inside a running one have trees of their own. */
	uint64_t elsewhere = state->is_in_finished ? 0 : call->measured_ns;

	state->tree = tree;
	state->row = (uint32_t)tree->rows.count;
	if (!idmap_find(&chooser->merged, key, &state->row)) {
		TRY(idmap_add(&chooser->merged, key, state->row));
		TRY(vec_push(&tree->rows, (struct tree_row){ .call = call,
							     .start = call->start,
							     .parent = caller->row }));
	}

	struct tree_row *row = &tree->rows.items[state->row];

	row->call = call->flags & CALL_STILL_RUNNING ? call : row->call;
	row->start = MIN(row->start, call->start);
	row->duration += call->duration - elsewhere;
	row->callee_ns += call->callee_ns - elsewhere;
	row->times++;
	return 0;
}

static uint32_t innermost_running(const struct chooser *chooser, uint32_t index)
{
	while (chooser->states[index].running_callee != NONE)
		index = chooser->states[index].running_callee;
	return index;
}

static bool wait_alike(const struct chooser *chooser, uint32_t a, uint32_t b)
{
	bool may_be_waiting = chooser->only_samples ? role_of(chooser, a) == ROLE_SAMPLED
						    : method_of(chooser, a)->kind == METHOD_BLOCKED;

	if (!may_be_waiting)
		return false;
	for (; a != NONE && b != NONE && chooser->calls[a].method == chooser->calls[b].method;
	     b = chooser->states[b].caller)
		a = chooser->states[a].caller;
	return a == NONE && b == NONE;
}

/* `index` is a thread's outermost running call. The subject is its innermost measured one. */
static int offer_running(struct chooser *chooser, uint32_t index)
{
	struct tree_list *trees = &chooser->trees->running;
	uint32_t last = innermost_running(chooser, index),
		 measured = chooser->states[last].measured;

	vec_for_each(tree, &trees->list)
		if (wait_alike(
			    chooser, last,
			    innermost_running(chooser, (uint32_t)(tree->subject - chooser->calls))))
			return vec_push(&tree->alike_threads, chooser->calls[index].thread);
	if (trees->list.count == chooser->limits.trees) {
		chooser->trees->more_running++;
		return 0;
	}
	if (chooser->only_samples)
		return add_tree_for_callees(chooser, last, trees);
	return add_tree_for_callees(chooser, measured == NONE ? index : measured, trees);
}

static int offer(struct chooser *chooser, uint32_t index)
{
	const struct call_state *state = &chooser->states[index],
				*caller = state->caller == NONE ? NULL
								: &chooser->states[state->caller];
	struct call_trees *trees = chooser->trees;
	bool is_inferred = chooser->calls[index].flags & CALL_INFERRED;

	if (state->is_in_finished && !(caller && caller->is_in_finished))
		return has_room(chooser, &trees->finished, chooser->limits.trees, index)
			       ? add_tree_for_callees(chooser, index, &trees->finished)
			       : 0;

	if (!caller || !caller->tree || state->tree ||
	    chooser->calls[index].depth - caller->tree->subject->depth > DEEPEST_ROW)
		return 0;
	if (is_inferred)
		return offer_inferred_callee(chooser, index, caller);
	return state->is_in_finished ? offer_measured_callee(chooser, index, caller) : 0;
}

/* Marks the calls that hold a blocked wait. Going backwards meets callees before callers. */
static void find_blocks(struct chooser *chooser)
{
	for (uint32_t i = (uint32_t)chooser->count; i-- > 0;) {
		struct call_state *state = &chooser->states[i];

		state->holds_block |= method_of(chooser, i)->kind == METHOD_BLOCKED;
		if (state->caller != NONE)
			chooser->states[state->caller].holds_block |= state->holds_block;
	}
}

/* Where there are no probes, each outermost frame is one long block or one run of work. */
static int offer_busy_runs(struct chooser *chooser)
{
	struct tree_list *busy = &chooser->trees->busy;
	/* One or two samples are as likely to be of brief work. */
	uint64_t shortest = MAX(trace_catalog_number(chooser->catalog, KEY_THRESHOLD),
				3 * trace_catalog_number(chooser->catalog, KEY_INTERVAL));

	find_blocks(chooser);
	for (uint32_t i = 0; i < chooser->count; i++) {
		struct call_state *state = &chooser->states[i];

		if (state->caller != NONE) {
			state->is_in_busy_run = chooser->states[state->caller].is_in_busy_run;
		} else if (role_of(chooser, i) == ROLE_SAMPLED && !state->holds_block &&
			   !chooser->calls[i].measured_callees &&
			   chooser->calls[i].duration >= shortest &&
			   busy->list.count < MIN(MAX_BUSY_RUNS, chooser->limits.trees)) {
			state->is_in_busy_run = true;
			TRY(add_tree_for_callees(chooser, i, busy));
		}
	}
	return 0;
}

/* Those in muted functions come first, as probes would have shown such a call. */
static int offer_all_waits(struct chooser *chooser)
{
	struct call_trees *trees = chooser->trees;

	for (int wanted = true; wanted >= false; wanted--) {
		for (uint32_t i = 0; i < chooser->count; i++)
			if (chooser->states[i].is_in_muted == wanted &&
			    !chooser->states[i].is_in_finished && !is_running(chooser, i) &&
			    !chooser->states[i].is_in_busy_run &&
			    role_of(chooser, i) == ROLE_WAIT &&
			    !(chooser->calls[i].flags & CALL_HOLDS_IDLE) &&
			    has_room(chooser, &trees->waits, MAX_WAITS, i))
				TRY(add_tree(chooser, i, &trees->waits));
		trees->first_wait_is_in_muted |= wanted && trees->waits.list.count;
	}
	return 0;
}

/* Threads that wait for a held mutex come first, as they may be deadlocked. */
static int offer_all_running(struct chooser *chooser)
{
	for (int wanted = true; wanted >= false; wanted--) {
		for (uint32_t i = 0; i < chooser->count; i++) {
			if (!is_running(chooser, i) || chooser->states[i].caller != NONE ||
			    chooser->states[i].is_in_busy_run)
				continue;

			const struct trace_method *last =
				method_of(chooser, innermost_running(chooser, i));

			if (trace_method_wants_mutex(last) == wanted)
				TRY(offer_running(chooser, i));
		}
	}
	return 0;
}

struct arranging {
	const struct call_tree *tree;
	uint32_t *order; /* of the rows, by parent and then start */
	bool *is_shown;
	struct call_tree arranged;
};

static int compare_rows(const void *left, const void *right, void *rows)
{
	const struct tree_row *a = (struct tree_row *)rows + *(const uint32_t *)left,
			      *b = (struct tree_row *)rows + *(const uint32_t *)right;

	/* Adding 1 puts NO_ROW first. */
	if (a->parent != b->parent)
		return COMPARE(a->parent + 1, b->parent + 1);
	return COMPARE(a->start, b->start) ?: COMPARE(a->call->serial, b->call->serial);
}

/* A parent comes before its rows, so going backwards meets those first. */
static void choose_rows(const struct call_tree *tree, bool *is_shown)
{
	const struct tree_row *rows = tree->rows.items;

	for (size_t i = tree->rows.count; i-- > 0;) {
		const struct tree_row *whole = &rows[i];

		while (whole->call != tree->subject && whole->call->flags & CALL_INFERRED &&
		       whole->parent != NO_ROW)
			whole = &rows[whole->parent];
		is_shown[i] |= rows[i].duration >= whole->duration / SMALLEST_PART ||
			       rows[i].call->flags & CALL_STILL_RUNNING;
		if (rows[i].parent != NO_ROW)
			is_shown[rows[i].parent] |= is_shown[i];
	}
}

static int arrange_under(struct arranging *arranging, uint32_t parent, uint32_t new_parent)
{
	const struct tree_row *rows = arranging->tree->rows.items;
	VEC(uint32_t) order = { arranging->order, arranging->tree->rows.count, 0 };

	for (size_t i = vec_partition(&order, row, rows[*row].parent + 1 < parent + 1);
	     i < order.count && rows[order.items[i]].parent == parent; i++) {
		if (!arranging->is_shown[order.items[i]])
			continue;
		TRY(vec_push(&arranging->arranged.rows, rows[order.items[i]]));
		vec_last(&arranging->arranged.rows)->parent = new_parent;
		TRY(arrange_under(arranging, order.items[i],
				  (uint32_t)arranging->arranged.rows.count - 1));
	}
	return 0;
}

static int arrange(struct call_tree *tree)
{
	AUTO_FREE uint32_t *order = calloc(tree->rows.count, sizeof(*order));
	AUTO_FREE bool *is_shown = calloc(tree->rows.count, sizeof(*is_shown));
	struct arranging arranging = { .tree = tree, .order = order, .is_shown = is_shown };

	if (!order || !is_shown)
		return fail_memory();
	for (uint32_t i = 0; i < tree->rows.count; i++)
		order[i] = i;
	qsort_r(order, tree->rows.count, sizeof(*order), compare_rows, tree->rows.items);
	choose_rows(tree, is_shown);

	uint32_t subject = (uint32_t)(tree_subject_row(tree) - tree->rows.items);
	int result = 0;

	for (uint32_t i = 0; result == 0 && i <= subject; i++)
		result = vec_push(&arranging.arranged.rows, tree->rows.items[i]);
	result = result ?: arrange_under(&arranging, subject, subject);

	vec_free(&tree->rows);
	tree->rows = arranging.arranged.rows;
	return result;
}

static void find_muted(const struct analysis *analysis, bool *is_muted)
{
	for (size_t i = 0; i < MIN(analysis->functions.count, MAX_CHECKED_FOR_MUTING); i++) {
		uint32_t method = analysis->functions.items[i].method;

		is_muted[method] = method_muted_note(analysis->catalog,
						     &analysis->catalog->methods.items[method]);
	}
}

static int choose(struct chooser *chooser)
{
	struct call_trees *trees = chooser->trees;

	TRY(vec_reserve(&trees->finished.list, chooser->limits.trees));
	TRY(vec_reserve(&trees->running.list, chooser->limits.trees));
	TRY(vec_reserve(&trees->waits.list, MAX_WAITS));
	TRY(vec_reserve(&trees->busy.list, MAX_BUSY_RUNS));
	TRY(link_callers(chooser));
	if (trace_catalog_number(chooser->catalog, KEY_ONLY_SAMPLED))
		TRY(offer_busy_runs(chooser));
	TRY(offer_all_running(chooser));
	TRY(offer_all_waits(chooser));
	for (uint32_t i = 0; i < chooser->count; i++)
		TRY(offer(chooser, i));
	vec_for_each(tree, &trees->finished.list)
		TRY(arrange(tree));
	vec_for_each(tree, &trees->running.list)
		TRY(arrange(tree));
	vec_for_each(tree, &trees->busy.list)
		TRY(arrange(tree));
	return 0;
}

int call_trees_init(struct call_trees *trees, const struct analysis *analysis,
		    struct tree_limits limits)
{
	AUTO_FREE struct call_state *states = calloc(analysis->longest.count + 1, sizeof(*states));
	AUTO_FREE bool *is_muted = calloc(analysis->catalog->methods.count + 1, sizeof(*is_muted));
	struct chooser chooser = { .is_muted = is_muted,
				   .catalog = analysis->catalog,
				   .calls = analysis->longest.items,
				   .count = analysis->longest.count,
				   .only_samples = analysis_is_only_samples(analysis),
				   .limits = limits,
				   .trees = trees,
				   .states = states };

	*trees = (struct call_trees){ 0 };

	if (!states || !is_muted)
		return fail_memory();
	find_muted(analysis, is_muted);

	int result = choose(&chooser);

	idmap_deinit(&chooser.merged);
	return result;
}

static void tree_list_deinit(struct tree_list *trees)
{
	vec_for_each(tree, &trees->list) {
		vec_free(&tree->rows);
		vec_free(&tree->alike_threads);
	}
	vec_free(&trees->list);
}

void call_trees_deinit(struct call_trees *trees)
{
	tree_list_deinit(&trees->finished);
	tree_list_deinit(&trees->waits);
	tree_list_deinit(&trees->running);
	tree_list_deinit(&trees->busy);
}

const struct tree_row *tree_last_running(const struct call_tree *tree)
{
	const struct tree_row *last = NULL;

	vec_for_each(row, &tree->rows)
		last = row->call->flags & CALL_STILL_RUNNING ? row : last;
	return last;
}
