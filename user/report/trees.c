#include "report/trees.h"

#include "base/error.h"
#include "base/idmap.h"

/* So that one function, slow again and again, does not crowd out the rest. */
#define MOST_REPEATS 3
#define MOST_CALLEES 12
#define MOST_ROWS 48
#define NONE UINT32_MAX

/* What is known of one of the longest calls, at the same index. */
struct place {
	uint32_t caller;
	uint32_t tree, row; /* the finished tree that shows it, or NONE */
	uint32_t callees_shown;
	uint32_t callee_methods[MOST_CALLEES];
	bool has_running_callee;
};

struct chooser {
	const struct analysis *analysis;
	struct call_trees *trees;
	struct place *places;
	size_t most;
};

static int link_callers(struct chooser *chooser)
{
	CLEANUP(idmap_deinit) struct idmap by_serial = { 0 };

	for (uint32_t i = 0; i < chooser->analysis->longest.count; i++) {
		const struct call *call = &chooser->analysis->longest.items[i];
		struct place *place = &chooser->places[i];

		place->tree = place->caller = NONE;
		if (idmap_find(&by_serial, call->parent, &place->caller) &&
		    call->flags & CALL_STILL_RUNNING)
			chooser->places[place->caller].has_running_callee = true;
		if (call->callees)
			TRY(idmap_add(&by_serial, call->serial, i));
	}
	return 0;
}

/* The subject is row 0 until the rows are sorted. */
static int plant_tree(const struct chooser *chooser, uint32_t index, struct call_tree *tree)
{
	const struct call *calls = chooser->analysis->longest.items;

	tree->subject = &calls[index];
	for (uint32_t at = index; at != NONE; at = chooser->places[at].caller)
		TRY(vec_push(&tree->rows, (struct tree_row){ .call = &calls[at] }));
	return 0;
}

static void show_in_tree(struct chooser *chooser, uint32_t index, uint32_t tree, uint32_t row_index)
{
	struct tree_row *row = &chooser->trees->finished.items[tree].rows.items[row_index];

	chooser->places[index].tree = tree;
	chooser->places[index].row = row_index;
	row->hidden_callees = row->call->callees;
	row->hidden_ns = row->call->callee_ns;
}

static int offer_subject(struct chooser *chooser, uint32_t index)
{
	struct call_trees *trees = chooser->trees;
	size_t repeats = 0;

	if (trees->finished.count == chooser->most)
		return 0;
	vec_for_each(tree, &trees->finished)
		repeats += tree->subject->method == chooser->analysis->longest.items[index].method;
	if (repeats == MOST_REPEATS)
		return 0;
	TRY(vec_push(&trees->finished, (struct call_tree){ 0 }));
	TRY(plant_tree(chooser, index, vec_last(&trees->finished)));
	show_in_tree(chooser, index, (uint32_t)trees->finished.count - 1, 0);
	return 0;
}

static int offer_callee(struct chooser *chooser, uint32_t index, struct place *caller)
{
	const struct call *call = &chooser->analysis->longest.items[index];
	struct call_tree *tree = &chooser->trees->finished.items[caller->tree];
	size_t repeats = 0;

	for (uint32_t i = 0; i < caller->callees_shown; i++)
		repeats += caller->callee_methods[i] == call->method;
	if (repeats == MOST_REPEATS || caller->callees_shown == MOST_CALLEES ||
	    tree->rows.count - tree->subject->depth >= MOST_ROWS)
		return 0;
	caller->callee_methods[caller->callees_shown++] = call->method;
	tree->rows.items[caller->row].hidden_callees--;
	tree->rows.items[caller->row].hidden_ns -= call->duration;
	TRY(vec_push(&tree->rows, (struct tree_row){ .call = call }));
	show_in_tree(chooser, index, caller->tree, (uint32_t)tree->rows.count - 1);
	return 0;
}

static int offer_running(struct chooser *chooser, uint32_t index)
{
	struct call_trees *trees = chooser->trees;

	if (chooser->places[index].has_running_callee)
		return 0;
	if (trees->running.count == chooser->most) {
		trees->more_running++;
		return 0;
	}
	TRY(vec_push(&trees->running, (struct call_tree){ 0 }));
	return plant_tree(chooser, index, vec_last(&trees->running));
}

static int offer(struct chooser *chooser, uint32_t index)
{
	const struct call *calls = chooser->analysis->longest.items;
	uint32_t caller = chooser->places[index].caller;

	if (calls[index].flags & CALL_STILL_RUNNING)
		return offer_running(chooser, index);
	if (caller == NONE || calls[caller].flags & CALL_STILL_RUNNING)
		return chooser->analysis->catalog->methods.items[calls[index].method].kind ==
				       METHOD_GAP
			       ? 0
			       : offer_subject(chooser, index);
	return chooser->places[caller].tree == NONE
		       ? 0
		       : offer_callee(chooser, index, &chooser->places[caller]);
}

static int compare_rows(const void *left, const void *right)
{
	const struct tree_row *a = left, *b = right;

	return COMPARE(a->call->serial, b->call->serial);
}

int call_trees_init(struct call_trees *trees, const struct analysis *analysis, size_t most)
{
	AUTO_FREE struct place *places = calloc(analysis->longest.count + 1, sizeof(*places));
	struct chooser chooser = { analysis, trees, places, most };

	*trees = (struct call_trees){ 0 };
	if (!places)
		return fail_memory();
	TRY(link_callers(&chooser));
	for (uint32_t i = 0; i < analysis->longest.count; i++)
		TRY(offer(&chooser, i));
	vec_for_each(tree, &trees->finished)
		vec_sort(&tree->rows, compare_rows);
	vec_for_each(tree, &trees->running)
		vec_sort(&tree->rows, compare_rows);
	return 0;
}

void call_trees_deinit(struct call_trees *trees)
{
	vec_for_each(tree, &trees->finished)
		vec_free(&tree->rows);
	vec_for_each(tree, &trees->running)
		vec_free(&tree->rows);
	vec_free(&trees->finished);
	vec_free(&trees->running);
}
