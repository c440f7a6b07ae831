/* Incidents, against a plain list of all the work that was added. */
#include "trace/incidents.h"

#include "base/error.h"
#include "format/trace_file.h"
#include "format/v2.h"
#include "random.h"
#include "traces.h"

#define START 5000000000ULL
#define MAX_WORK 1500
#define KINDS 8
#define SEEDS 40

static const char *const names[] = { "parse", "ns::sort<2, int>", "main.(*T).send", "f7" };

/* A kind is an incident: a cause, and a caller of the function. What it calls is not part of it. */
struct added {
	size_t kind;
	const char *callee;
	struct occurrence occurrence;
};

struct model {
	struct added work[MAX_WORK]; /* the worst first */
	size_t count;
};

static enum cause cause_of(size_t kind)
{
	return kind % 2 ? CAUSE_BLOCKED : CAUSE_RUNNING;
}

static void add(struct incidents *incidents, const char *caller, const struct added *added)
{
	struct method_text stack[] = { { "app", caller },
				       { "app", "handle" },
				       { "libc.so.6", added->callee } };
	struct slow_work work = { .occurrence = added->occurrence,
				  .cause = cause_of(added->kind),
				  .system_call = added->kind % 2 ? added->callee : NULL,
				  .stack = { .items = stack, .count = ARRAY_SIZE(stack) },
				  .function = 1 };

	if (incidents_add(incidents, &work, &(struct incident *){ NULL }) != 0)
		cr_assert_fail("%s", error_message());
}

static int compare_work(const void *left, const void *right)
{
	const struct added *a = left, *b = right;

	return COMPARE(b->occurrence.duration, a->occurrence.duration)
		       ?: COMPARE(a->occurrence.start, b->occurrence.start);
}

static void add_random_work(uint64_t seed, struct incidents *incidents, struct model *model)
{
	uint64_t longest = 1ULL << (2 + random_below(&seed, 36));

	model->count = random_below(&seed, MAX_WORK);
	for (size_t i = 0; i < model->count; i++) {
		struct added *added = &model->work[i];

		added->kind = random_below(&seed, 1 + random_below(&seed, KINDS));
		added->callee = names[random_below(&seed, ARRAY_SIZE(names))];
		added->occurrence = (struct occurrence){ .start = START + i };
		added->occurrence.pid = (uint32_t)random_next(&seed);
		added->occurrence.tid = (uint32_t)random_next(&seed);
		added->occurrence.samples = (uint32_t)random_below(&seed, 1000);
		added->occurrence.duration = 1 + random_below(&seed, longest);
		added->occurrence.uncertainty = random_below(&seed, longest);
		added->occurrence.is_lower_bound = random_below(&seed, 2);
		add(incidents, names[added->kind / 2], added);
	}
	qsort(model->work, model->count, sizeof(*model->work), compare_work);
	cr_assert_eq(incidents_trim(incidents), 0);
}

static bool is_same(const struct occurrence *a, const struct occurrence *b, uint64_t origin)
{
	return a->pid == b->pid && a->tid == b->tid && a->samples == b->samples &&
	       a->start + origin == b->start && a->duration == b->duration &&
	       a->uncertainty == b->uncertainty && a->is_lower_bound == b->is_lower_bound;
}

static bool is_of(const struct incident *incident, const struct added *added)
{
	return incident->cause == cause_of(added->kind) &&
	       strcmp(incident->stack.items[0].text.name, names[added->kind / 2]) == 0;
}

static void assert_described_by(const struct incident *incident, const struct added *worst)
{
	cr_assert_eq(incident->stack.count, 3);
	cr_assert_str_eq(incident_function(incident)->text.name, "handle");
	cr_assert_str_eq(incident->stack.items[2].text.name, worst->callee);
	cr_assert_str_eq(incident->stack.items[2].text.module, "libc.so.6");
	cr_assert_str_eq(incident->system_call ?: "", worst->kind % 2 ? worst->callee : "");
}

static void assert_matches(const struct incidents *incidents, const struct model *model,
			   uint64_t origin)
{
	uint64_t all = 0, last_max = UINT64_MAX;

	vec_for_each(incident, &incidents->list) {
		uint64_t count = 0, total = 0;

		for (const struct added *each = model->work; each < model->work + model->count;
		     each++) {
			if (!is_of(incident, each))
				continue;
			if (!count)
				assert_described_by(incident, each);
			if (count < incident->occurrences.count &&
			    !is_same(&incident->occurrences.items[count], &each->occurrence,
				     origin))
				cr_assert_fail("occurrence %d differs", (int)count);
			count++;
			total += each->occurrence.duration;
		}
		cr_assert_eq(incident->count, count);
		cr_assert_eq(incident->total_ns, total);
		cr_assert_eq(incident->occurrences.count, MIN(count, MAX_OCCURRENCES));
		cr_assert_leq(incident_max_ns(incident), last_max);
		last_max = incident_max_ns(incident);
		all += count;
	}
	cr_assert_eq(all, model->count);
}

static int add_note(void *catalog, const struct trace_method *note)
{
	return trace_catalog_add_method(catalog, note);
}

static void write_and_read(const struct incidents *incidents, struct incidents *read)
{
	CLEANUP(held_trace_deinit) struct held_trace before = { 0 };
	CLEANUP(held_trace_deinit) struct held_trace after = { 0 };
	AUTO_FCLOSE FILE *file = tmpfile();
	AUTO(v2_writer) writer = NULL;

	cr_assert_eq(incidents_write_notes(incidents, START, add_note, &before.catalog), 0);
	cr_assert_eq(v2_writer_create(file, "test", &before.catalog, &writer), 0);
	cr_assert_eq(v2_writer_finish(writer), 0);
	rewind(file);
	cr_assert_eq(trace_read(file, "test", &after.catalog,
				(struct trace_sink){ .take = hold_events, .context = &after }),
		     0);
	cr_assert_eq(incidents_read_notes(&after.catalog, read), 0);
}

Test(incidents, each_counts_all_its_work_and_keeps_the_worst_also_in_a_file)
{
	static struct model model;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
		CLEANUP(incidents_deinit) struct incidents read = { 0 };

		add_random_work(seed, &incidents, &model);
		assert_matches(&incidents, &model, 0);
		write_and_read(&incidents, &read);
		assert_matches(&read, &model, START);
	}
}

static bool is_bound(const void *context, const struct incident *incident,
		     const struct occurrence *occurrence)
{
	(void)context;
	return incident->cause == CAUSE_BLOCKED && occurrence->is_lower_bound;
}

Test(incidents, choosing_counts_only_the_chosen_and_says_when_some_may_be_missing)
{
	static struct model model;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		CLEANUP(incidents_deinit) struct incidents incidents = { 0 };

		add_random_work(seed, &incidents, &model);
		incidents_choose(&incidents, is_bound, NULL);
		vec_for_each(incident, &incidents.list) {
			uint64_t seen = 0, count = 0, total = 0;

			for (const struct added *each = model.work; each < model.work + model.count;
			     each++) {
				if (is_of(incident, each) && seen++ < MAX_OCCURRENCES &&
				    is_bound(NULL, incident, &each->occurrence)) {
					count++;
					total += each->occurrence.duration;
				}
			}
			cr_assert(count && incident->count == count && incident->total_ns == total);
			cr_assert_eq(incident->is_partial, seen > MAX_OCCURRENCES);
		}
	}
}

Test(incidents, of_too_many_the_worst_are_kept_and_the_rest_counted)
{
	enum {
		COUNT = 5003
	}; /* a prime, so the durations are 1 to COUNT in a mixed order */
	CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
	char caller[16];

	for (unsigned i = 0; i < COUNT; i++) {
		snprintf(caller, sizeof(caller), "f%u", i);
		add(&incidents, caller,
		    &(struct added){ .callee = "g", .occurrence.duration = 1 + i * 1237 % COUNT });
	}
	cr_assert_eq(incidents_trim(&incidents), 0);
	cr_assert_gt(incidents.list.count, 0);
	cr_assert_eq(incidents.list.count + incidents.left_out, COUNT);
	for (size_t i = 0; i < incidents.list.count; i++)
		cr_assert_eq(incident_max_ns(&incidents.list.items[i]), COUNT - i);
}

Test(incidents, the_function_stays_in_a_stack_that_is_cut_and_an_empty_one_has_none)
{
	static struct method_text deep[2000];
	CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
	CLEANUP(incidents_deinit) struct incidents read = { 0 };
	struct slow_work work = { .occurrence.duration = 1 };

	cr_assert_eq(incidents_add(&incidents, &work, &(struct incident *){ NULL }), 0);
	work = (struct slow_work){ .occurrence.duration = 2,
				   .stack = { .items = deep, .count = ARRAY_SIZE(deep) },
				   .function = 1000 };
	for (size_t i = 0; i < ARRAY_SIZE(deep); i++)
		deep[i] = (struct method_text){ "app", i == work.function ? "handle" : "recurse" };
	cr_assert_eq(incidents_add(&incidents, &work, &(struct incident *){ NULL }), 0);
	write_and_read(&incidents, &read);
	cr_assert_eq(read.list.count, 2);
	cr_assert_lt(read.list.items[0].stack.count, ARRAY_SIZE(deep));
	cr_assert_str_eq(incident_function(&read.list.items[0])->text.name, "handle");
	cr_assert_null(incident_function(&read.list.items[1]));
}

struct lossy_catalog {
	struct trace_catalog catalog;
	uint64_t seed;
};

static int add_most_notes(void *context, const struct trace_method *note)
{
	struct lossy_catalog *lossy = context;

	return random_below(&lossy->seed, 4) ? add_note(&lossy->catalog, note) : 0;
}

Test(incidents, with_notes_missing_no_occurrence_goes_to_another_incident)
{
	static struct model model;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
		CLEANUP(incidents_deinit) struct incidents read = { 0 };
		struct lossy_catalog lossy = { .seed = seed };

		add_random_work(seed, &incidents, &model);
		cr_assert_eq(incidents_write_notes(&incidents, START, add_most_notes, &lossy), 0);
		cr_assert_eq(incidents_read_notes(&lossy.catalog, &read), 0);
		vec_for_each(incident, &read.list) {
			const struct incident *whole = &incidents.list.items[incident->key - 1];
			size_t found = 0;

			vec_for_each(each, &whole->occurrences)
				found += found < incident->occurrences.count &&
					 is_same(&incident->occurrences.items[found], each, START);
			cr_assert(found && found == incident->occurrences.count);
			for (size_t i = 0; i < incident->stack.count; i++)
				cr_assert_str_eq(incident->stack.items[i].text.name,
						 whole->stack.items[i].text.name);
		}
		trace_catalog_deinit(&lossy.catalog);
	}
}

static bool is_not_the_worst(const void *context, const struct incident *incident,
			     const struct occurrence *occurrence)
{
	(void)context, (void)incident;
	return occurrence->duration < 251;
}

Test(incidents, a_request_stays_with_its_occurrence_and_a_culprit_with_the_worst)
{
	CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
	CLEANUP(incidents_deinit) struct incidents read = { 0 };
	char text[16];

	for (unsigned i = 0; i < 251; i++) {
		struct slow_work work = { .occurrence = { .start = START + i,
							  .duration = 1 + i * 97 % 251 },
					  .request = text };
		struct incident *led;

		snprintf(text, sizeof(text), "%d", (int)work.occurrence.duration);
		cr_assert_eq(incidents_add(&incidents, &work, &led), 0);
		if (led)
			incident_add_fact(led,
					  (struct incident_fact){ FACT_CULPRIT, .text = text });
	}
	write_and_read(&incidents, &read);
	cr_assert_eq(read.list.items[0].facts.count, MAX_OCCURRENCES + 1);
	cr_assert_str_eq(incident_text(read.list.items, FACT_CULPRIT), "251");
	vec_for_each(each, &read.list.items[0].occurrences)
		cr_assert_eq(
			strtoull(occurrence_text(read.list.items, each, FACT_REQUEST), NULL, 10),
			each->duration);
	incidents_choose(&read, is_not_the_worst, NULL);
	cr_assert_null(incident_text(read.list.items, FACT_CULPRIT));
}
