#include "trace/incidents.h"

#include <string.h>

#include "base/error.h"

#define MAX_KEPT_INCIDENTS 50
/* Trimming is put off until so many, as a mild incident may yet have a bad occurrence. */
#define MAX_INCIDENTS 2000
#define MAX_STACK 256
/* More than a recording writes for one incident. */
#define MAX_FACTS 2000

int incident_add_fact(struct incident *incident, struct incident_fact fact)
{
	struct trace_method note = { .kind = METHOD_INCIDENT_FACT, .fact = fact };

	TRY(vec_reserve(&incident->facts, incident->facts.count + 1));
	TRY(trace_method_copy(&note, &incident->facts.items[incident->facts.count]));
	incident->facts.count++;
	return 0;
}

#define drop_facts_if(incident, note, test)                                                        \
	do {                                                                                       \
		size_t kept_ = 0;                                                                  \
                                                                                                   \
		vec_for_each(note, &(incident)->facts) {                                           \
			if (test)                                                                  \
				trace_method_deinit(note);                                         \
			else                                                                       \
				(incident)->facts.items[kept_++] = *note;                          \
		}                                                                                  \
		(incident)->facts.count = kept_;                                                   \
	} while (0)

void incident_drop_facts(struct incident *incident, enum fact_kind kind)
{
	drop_facts_if(incident, note, note->fact.kind == kind);
}

static void drop_facts_of_worst(struct incident *incident)
{
	drop_facts_if(incident, note, fact_is_of_the_worst(&note->fact));
}

const struct incident_fact *incident_fact(const struct incident *incident, enum fact_kind kind)
{
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == kind)
			return &note->fact;
	return NULL;
}

const struct incident_fact *incident_source(const struct incident *incident, enum fact_kind kind,
					    size_t depth)
{
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == kind && note->fact.source.depth == depth)
			return &note->fact;
	return NULL;
}

const char *incident_text(const struct incident *incident, enum fact_kind kind)
{
	const struct incident_fact *fact = incident_fact(incident, kind);

	return fact ? fact->text : NULL;
}

static bool is_about(const struct incident_fact *fact, const struct occurrence *occurrence)
{
	return fact_is_of_an_occurrence(fact) && fact->occurrence.tid == occurrence->tid &&
	       fact->occurrence.start == occurrence->start;
}

const char *occurrence_text(const struct incident *incident, const struct occurrence *occurrence,
			    enum fact_kind kind)
{
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == kind && is_about(&note->fact, occurrence))
			return note->fact.text;
	return NULL;
}

static int add_occurrence_text(struct incident *incident, const struct occurrence *occurrence,
			       enum fact_kind kind, const char *text)
{
	struct incident_fact fact = { .kind = kind,
				      .occurrence = { occurrence->tid, occurrence->start },
				      .text = text };

	return text ? incident_add_fact(incident, fact) : 0;
}

static void drop_stack(struct incident *incident)
{
	vec_for_each(frame, &incident->stack)
		trace_method_deinit(frame);
	vec_free(&incident->stack);
	free(incident->system_call);
	incident->system_call = NULL;
}

void incident_deinit(struct incident *incident)
{
	drop_stack(incident);
	vec_for_each(note, &incident->facts)
		trace_method_deinit(note);
	vec_free(&incident->facts);
	vec_free(&incident->occurrences);
}

void incidents_deinit(struct incidents *incidents)
{
	vec_for_each(incident, &incidents->list)
		incident_deinit(incident);
	vec_free(&incidents->list);
	idmap_deinit(&incidents->by_key);
}

static int compare_incidents(const void *left, const void *right)
{
	return COMPARE(incident_max_ns(right), incident_max_ns(left));
}

static int keep_worst(struct incidents *incidents, size_t count)
{
	vec_sort(&incidents->list, compare_incidents);
	while (incidents->list.count > count) {
		struct incident *mildest = &incidents->list.items[--incidents->list.count];

		incidents->left_out += mildest->count;
		incident_deinit(mildest);
	}
	idmap_deinit(&incidents->by_key);
	for (uint32_t i = 0; i < incidents->list.count; i++)
		TRY(idmap_add(&incidents->by_key, incidents->list.items[i].key, i));
	return 0;
}

int incidents_trim(struct incidents *incidents)
{
	return keep_worst(incidents, MAX_KEPT_INCIDENTS);
}

static struct trace_method frame_of(const struct method_text *text)
{
	return (struct trace_method){ .kind = METHOD_INCIDENT_FRAME,
				      .text = { .module = text->module, .name = text->name } };
}

static uint64_t add_to_key(uint64_t key, const struct method_text *text)
{
	struct trace_method frame = frame_of(text);

	return key * 0x100000001b3 ^ trace_method_hash(&frame);
}

/* A stop catches each thread wherever it happens to be. */
static uint64_t key_of(const struct slow_work *work)
{
	uint64_t key = work->cause + CAUSES * (uint64_t)work->is_collection;

	for (size_t i = 0;
	     work->cause != CAUSE_STOPPED && i < work->stack.count && i <= work->function; i++)
		key = add_to_key(key, &work->stack.items[i]);
	return key;
}

static int add_frame(struct incident *incident, const struct method_text *text)
{
	struct trace_method frame = frame_of(text);

	TRY(vec_reserve(&incident->stack, incident->stack.count + 1));
	TRY(trace_method_copy(&frame, &incident->stack.items[incident->stack.count]));
	incident->stack.count++;
	return 0;
}

static int set_system_call(struct incident *incident, const char *name)
{
	if (name && *name && !(incident->system_call = strdup(name)))
		return fail_memory();
	return 0;
}

/* Of a very deep stack, the frames nearest to the function are kept. */
static int take_stack(struct incident *incident, const struct slow_work *work)
{
	size_t first = work->function - MIN(work->function, MAX_STACK / 2);

	drop_stack(incident);
	drop_facts_of_worst(incident);
	incident->probed_function = work->probed_function;
	incident->serves_request = work->serves_request;
	incident->function = work->function - first;
	for (size_t i = first; i < MIN(work->stack.count, first + MAX_STACK); i++)
		TRY(add_frame(incident, &work->stack.items[i]));
	return set_system_call(incident, work->system_call);
}

/* Returns whether it is among those that are kept. */
static int insert_occurrence(struct incident *incident, const struct occurrence *occurrence)
{
	size_t rank = vec_partition(&incident->occurrences, other,
				    other->duration >= occurrence->duration);

	if (rank >= MAX_OCCURRENCES)
		return 0;
	if (incident->occurrences.count < MAX_OCCURRENCES)
		TRY(vec_push(&incident->occurrences, *occurrence));
	else
		drop_facts_if(incident, note,
			      is_about(&note->fact, vec_last(&incident->occurrences)));

	struct occurrence *place = &incident->occurrences.items[rank];

	memmove(place + 1, place, (incident->occurrences.count - 1 - rank) * sizeof(*place));
	*place = *occurrence;
	return true;
}

static bool lies_mostly_in(const struct occurrence *occurrence, uint64_t start, uint64_t end)
{
	uint64_t middle = occurrence->start + occurrence->duration / 2;

	return middle >= start && middle <= end && 2 * (end - start) > occurrence->duration;
}

/* All threads of a process stop together, and that is one stop. */
static bool is_counted_stop(const struct incident *incident, const struct occurrence *stop)
{
	vec_for_each(other, &incident->occurrences)
		if (other->pid == stop->pid &&
		    lies_mostly_in(stop, other->start, other->start + other->duration))
			return true;
	return false;
}

int incidents_add(struct incidents *incidents, const struct slow_work *work, struct incident **led)
{
	uint64_t key = key_of(work);
	uint32_t index;

	*led = NULL;
	if (!idmap_find(&incidents->by_key, key, &index)) {
		if (incidents->list.count == MAX_INCIDENTS)
			TRY(keep_worst(incidents, MAX_INCIDENTS / 2));
		index = (uint32_t)incidents->list.count;
		TRY(vec_push(&incidents->list,
			     (struct incident){ .cause = work->cause, .key = key }));
		TRY(idmap_add(&incidents->by_key, key, index));
	}

	struct incident *incident = &incidents->list.items[index];

	if (work->cause == CAUSE_STOPPED && is_counted_stop(incident, &work->occurrence))
		return 0;
	incident->count++;
	incident->total_ns += work->occurrence.duration;
	if (work->occurrence.duration > incident_max_ns(incident))
		TRY(take_stack(*led = incident, work));

	int is_kept = insert_occurrence(incident, &work->occurrence);

	if (is_kept <= 0)
		return is_kept;
	TRY(add_occurrence_text(incident, &work->occurrence, FACT_REQUEST, work->request));
	TRY(add_occurrence_text(incident, &work->occurrence, FACT_TRACE_PARENT,
				work->trace_parent));
	return add_occurrence_text(incident, &work->occurrence, FACT_CLIENT, work->client);
}

bool incident_is_collection(const struct incident *incident)
{
	const struct incident_fact *runtime = incident_fact(incident, FACT_RUNTIME);

	return runtime && runtime->runtime.collecting_percent > 50;
}

uint64_t incident_identity(const struct incident *incident)
{
	uint64_t key = incident->cause + CAUSES * (uint64_t)incident_is_collection(incident);

	for (size_t i = 0; incident->cause != CAUSE_STOPPED && i < incident->stack.count &&
			   i <= incident->function;
	     i++)
		key = add_to_key(key, &incident->stack.items[i].text);
	return key;
}

static int take_lead(struct incident *incident, const struct incident *worse)
{
	drop_stack(incident);
	drop_facts_of_worst(incident);
	incident_drop_facts(incident, FACT_USUAL);
	incident->cause = worse->cause;
	incident->function = worse->function;
	incident->serves_request = worse->serves_request;
	vec_for_each(frame, &worse->stack)
		TRY(add_frame(incident, &frame->text));
	vec_for_each(note, &worse->facts)
		if (!fact_is_of_an_occurrence(&note->fact))
			TRY(incident_add_fact(incident, note->fact));
	return set_system_call(incident, worse->system_call);
}

static int merge_occurrence(struct incident *incident, const struct incident *more,
			    const struct occurrence *occurrence)
{
	incident->count++;
	incident->total_ns += occurrence->duration;
	if (occurrence->duration > incident_max_ns(incident))
		TRY(take_lead(incident, more));

	int is_kept = insert_occurrence(incident, occurrence);

	TRY(is_kept);
	vec_for_each(note, &more->facts)
		if (is_kept && is_about(&note->fact, occurrence))
			TRY(incident_add_fact(incident, note->fact));
	return 0;
}

int incident_merge(struct incident *incident, const struct incident *more)
{
	int added = 0;

	vec_for_each(occurrence, &more->occurrences) {
		if (more->cause == CAUSE_STOPPED && is_counted_stop(incident, occurrence))
			continue;
		TRY(merge_occurrence(incident, more, occurrence));
		added++;
	}
	return added;
}

void incident_shift(struct incident *incident, uint64_t ns)
{
	vec_for_each(occurrence, &incident->occurrences)
		occurrence->start += ns;
	vec_for_each(note, &incident->facts)
		if (fact_is_of_an_occurrence(&note->fact))
			note->fact.occurrence.start += ns;
}

bool incident_withdraw(struct incident *incident, const struct occurrence *occurrence)
{
	vec_for_each(kept, &incident->occurrences) {
		if (kept->tid != occurrence->tid || kept->start != occurrence->start)
			continue;
		drop_facts_if(incident, note, is_about(&note->fact, kept));
		if (kept == incident->occurrences.items)
			drop_facts_of_worst(incident);
		incident->count--;
		incident->total_ns -= kept->duration;
		memmove(kept, kept + 1,
			(size_t)(vec_last(&incident->occurrences) - kept) * sizeof(*kept));
		incident->occurrences.count--;
		return true;
	}
	return false;
}

int incidents_add_arguments(struct incidents *incidents, uint32_t tid, uint64_t start, uint64_t end,
			    const char *arguments)
{
	vec_for_each(incident, &incidents->list)
		vec_for_each(each, &incident->occurrences)
			if (each->tid == tid && lies_mostly_in(each, start, end) &&
			    !occurrence_text(incident, each, FACT_ARGUMENTS))
				TRY(add_occurrence_text(incident, each, FACT_ARGUMENTS, arguments));
	return 0;
}

int incidents_write_notes(const struct incidents *incidents, uint64_t start,
			  int (*add_note)(void *context, const struct trace_method *note),
			  void *context)
{
	vec_for_each(incident, &incidents->list) {
		uint32_t number = (uint32_t)(incident - incidents->list.items) + 1;
		struct trace_method note = {
			.kind = METHOD_INCIDENT,
			.incident = { number, incident->cause, (uint32_t)incident->function,
				      incident->count, incident->total_ns, incident->system_call }
		};

		TRY(add_note(context, &note));
		vec_for_each(frame, &incident->stack) {
			note = frame_of(&frame->text);
			note.frame = (struct incident_frame){
				number, (uint32_t)(frame - incident->stack.items)
			};
			TRY(add_note(context, &note));
		}
		vec_for_each(occurrence, &incident->occurrences) {
			note = (struct trace_method){ .kind = METHOD_OCCURRENCE,
						      .occurrence = *occurrence };
			note.occurrence.incident = number;
			note.occurrence.start -= MIN(occurrence->start, start);
			TRY(add_note(context, &note));
		}
		vec_for_each(fact, &incident->facts) {
			note = *fact;
			note.fact.incident = number;
			if (fact_is_of_an_occurrence(&note.fact))
				note.fact.occurrence.start -=
					MIN(note.fact.occurrence.start, start);
			TRY(add_note(context, &note));
		}
	}
	return 0;
}

static int begin_incident(struct incidents *incidents, const struct incident_note *note)
{
	struct incident incident = { .cause = note->cause,
				     .count = note->count,
				     .total_ns = note->total_ns,
				     .function = note->function,
				     .key = note->number };

	TRY(vec_reserve(&incidents->list, incidents->list.count + 1));
	TRY(set_system_call(&incident, note->system_call));
	return vec_push(&incidents->list, incident);
}

static bool is_any(const void *context, const struct incident *incident,
		   const struct occurrence *occurrence)
{
	(void)context, (void)incident, (void)occurrence;
	return true;
}

/* Under --max-size any note can be missing, so each says where it belongs. */
int incidents_read_notes(const struct trace_catalog *catalog, struct incidents *incidents)
{
	vec_for_each(note, &catalog->methods) {
		struct incident *last = incidents->list.count ? vec_last(&incidents->list) : NULL;

		if (note->kind == METHOD_INCIDENT)
			TRY(begin_incident(incidents, &note->incident));
		else if (note->kind == METHOD_INCIDENT_FRAME && last &&
			 note->frame.incident == last->key &&
			 note->frame.depth == last->stack.count)
			TRY(add_frame(last, &note->text));
		else if (note->kind == METHOD_OCCURRENCE && last &&
			 note->occurrence.incident == last->key)
			TRY(insert_occurrence(last, &note->occurrence));
		else if (note->kind == METHOD_INCIDENT_FACT && last &&
			 note->fact.incident == last->key && last->facts.count < MAX_FACTS)
			TRY(incident_add_fact(last, note->fact));
	}
	incidents_choose(incidents, is_any, NULL);
	return 0;
}

void incidents_choose(struct incidents *incidents,
		      bool (*is_chosen)(const void *context, const struct incident *incident,
					const struct occurrence *occurrence),
		      const void *context)
{
	size_t kept = 0;

	vec_for_each(incident, &incidents->list) {
		size_t chosen = 0;
		uint64_t total_ns = 0;

		if (incident->occurrences.count &&
		    !is_chosen(context, incident, incident->occurrences.items))
			drop_facts_of_worst(incident);
		vec_for_each(occurrence, &incident->occurrences) {
			if (is_chosen(context, incident, occurrence)) {
				total_ns += occurrence->duration;
				incident->occurrences.items[chosen++] = *occurrence;
			}
		}
		if (chosen < incident->occurrences.count) {
			incident->is_partial = incident->count > incident->occurrences.count;
			incident->count = incident->occurrences.count = chosen;
			incident->total_ns = total_ns;
		}
		if (chosen)
			incidents->list.items[kept++] = *incident;
		else
			incident_deinit(incident);
	}
	incidents->list.count = kept;
	vec_sort(&incidents->list, compare_incidents);
}
