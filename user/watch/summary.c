#include "watch/summary.h"

#include "base/clock.h"
#include "format/trace_file.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define MAX_ENTRIES 200

void summary_deinit(struct summary *summary)
{
	vec_for_each(entry, &summary->entries)
		incident_deinit(&entry->incident);
	vec_free(&summary->entries);
}

uint32_t incident_id(const struct incident *incident)
{
	return (uint32_t)(incident_identity(incident) * 0x9e3779b97f4a7c15 >> 32);
}

static struct summary_entry *find(const struct summary *summary, uint32_t id)
{
	vec_for_each(entry, &summary->entries)
		if (entry->incident.key == id)
			return entry;
	return NULL;
}

static void remove_entry(struct summary *summary, struct summary_entry *entry)
{
	summary->left_out += entry->incident.count;
	incident_deinit(&entry->incident);
	*entry = summary->entries.items[--summary->entries.count];
}

/* Neither a flood of mild incidents nor last month's bad ones may crowd out last night's. */
static double worth_of(const struct summary_entry *entry, uint64_t now)
{
	return (double)incident_max_ns(&entry->incident) /
	       (double)(now - MIN(now, entry->seen_at) + 3600 * SECOND);
}

static void make_room(struct summary *summary)
{
	struct summary_entry *least = summary->entries.items;
	uint64_t now = clock_read(CLOCK_REALTIME);

	vec_for_each(entry, &summary->entries)
		if (worth_of(entry, now) < worth_of(least, now))
			least = entry;
	remove_entry(summary, least);
}

int summary_add(struct summary *summary, const struct incident *incident,
		struct summary_entry **entry)
{
	uint32_t id = incident_id(incident);

	*entry = find(summary, id);
	if (!*entry) {
		if (summary->entries.count == MAX_ENTRIES)
			make_room(summary);
		TRY(vec_push(&summary->entries, (struct summary_entry){ .incident.key = id }));
		*entry = vec_last(&summary->entries);
	}
	vec_for_each(occurrence, &incident->occurrences)
		(*entry)->seen_at =
			MAX((*entry)->seen_at, occurrence->start + occurrence->duration);
	return incident_merge(&(*entry)->incident, incident);
}

void summary_withdraw(struct summary *summary, uint32_t id, const struct occurrence *stall)
{
	struct summary_entry *entry = find(summary, id);

	if (!entry)
		return;
	incident_withdraw(&entry->incident, stall);
	if (!entry->incident.occurrences.count)
		remove_entry(summary, entry);
}

static int add_note(void *catalog, const struct trace_method *note)
{
	return trace_catalog_add_method(catalog, note);
}

int summary_write(const struct summary *summary, struct trace_catalog *catalog, FILE *out)
{
	uint64_t now = MAX(clock_read(CLOCK_REALTIME), summary->start);
	AUTO_VEC struct incidents borrowed = { 0 };
	AUTO(v2_writer) writer = NULL;

	vec_for_each(entry, &summary->entries)
		TRY(vec_push(&borrowed.list, entry->incident));
	TRY(incidents_write_notes(&borrowed, summary->start, add_note, catalog));
	TRY(trace_catalog_set_number(catalog, KEY_WATCH, true));
	TRY(trace_catalog_set_number(catalog, KEY_INCIDENTS, summary->entries.count));
	TRY(trace_catalog_set_number(catalog, KEY_INCIDENTS_LEFT_OUT, summary->left_out));
	TRY(trace_catalog_set_number(catalog, KEY_TRACES_DROPPED, summary->traces_dropped));
	TRY(trace_catalog_set_number(catalog, KEY_ELAPSED, now - summary->start));
	TRY(trace_catalog_set_number(catalog, KEY_END_DATE, now));
	if (summary->is_private)
		TRY(trace_catalog_set_number(catalog, KEY_PRIVATE, true));
	TRY(v2_writer_create(out, SUMMARY_FILE, catalog, &writer));
	return v2_writer_finish(writer);
}

static int restore(struct summary *summary, struct incident *incident)
{
	struct summary_entry *entry;

	incident_shift(incident, summary->start);
	TRY(summary_add(summary, incident, &entry));
	entry->incident.count = MAX(entry->incident.count, incident->count);
	entry->incident.total_ns = MAX(entry->incident.total_ns, incident->total_ns);
	return 0;
}

int summary_read(struct summary *summary, FILE *in, const char *name)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(incidents_deinit) struct incidents incidents = { 0 };
	AUTO(trace_file) file = NULL;

	TRY(trace_file_open(in, name, &(struct reading_options){ 0 }, &catalog, &file));
	if (!trace_catalog_number(&catalog, KEY_WATCH))
		return fail(EINVAL, "%s is not the whole summary of a watch", name);
	TRY(incidents_read_notes(&catalog, &incidents));
	summary->start = trace_catalog_start_date(&catalog);
	summary->left_out = trace_catalog_number(&catalog, KEY_INCIDENTS_LEFT_OUT);
	summary->traces_dropped = trace_catalog_number(&catalog, KEY_TRACES_DROPPED);
	summary->is_private |= trace_catalog_number(&catalog, KEY_PRIVATE);
	vec_for_each(incident, &incidents.list)
		TRY(restore(summary, incident));
	return 0;
}
