#include "explain/backlog.h"

#include <string.h>

#include "base/error.h"
#include "base/vec.h"

struct run {
	struct run *next;
	struct track track;
	size_t count;
	struct ring_event events[];
};

/* What a track's forgotten events leave behind. */
struct residue {
	struct track track;
	struct ring_event last;
	VEC(uint32_t) open;
};

struct backlog {
	struct run *oldest, *newest;
	size_t bytes, max_bytes;
	uint64_t forgotten;
	VEC(struct residue *) residues; /* by serial, and NULL with no call open */
};

int backlog_create(size_t max_events, struct backlog **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	(*out)->max_bytes = max_events * sizeof(struct ring_event);
	return 0;
}

static void drop_residue(struct residue **residue)
{
	if (*residue)
		vec_free(&(*residue)->open);
	free(TAKE(*residue));
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	for (struct run *next; backlog->oldest; backlog->oldest = next) {
		next = backlog->oldest->next;
		free(backlog->oldest);
	}
	vec_for_each(residue, &backlog->residues)
		drop_residue(residue);
	vec_free(&backlog->residues);
	free(backlog);
}

static size_t size_of_run(size_t count)
{
	return sizeof(struct run) + count * sizeof(struct ring_event);
}

static int forget_oldest(struct backlog *backlog)
{
	AUTO_FREE struct run *run = backlog->oldest;

	backlog->oldest = run->next;
	backlog->bytes -= size_of_run(run->count);
	backlog->forgotten += run->count;
	TRY(vec_cover(&backlog->residues, run->track.serial));

	struct residue **residue = &backlog->residues.items[run->track.serial];

	if (!*residue && !(*residue = calloc(1, sizeof(**residue))))
		return fail_memory();
	(*residue)->track = run->track;
	for (const struct ring_event *event = run->events; event < run->events + run->count;
	     event++) {
		if (event_begins_call(event))
			TRY(vec_push(&(*residue)->open, event->function));
		(*residue)->open.count -= event_ends_call(event);
	}
	if (run->count)
		(*residue)->last = run->events[run->count - 1];
	if (!(*residue)->open.count || run->track.has_ended)
		drop_residue(residue);
	return 0;
}

int backlog_add(struct backlog *backlog, const struct track *track, const struct ring_event *events,
		size_t count)
{
	struct run *run = malloc(size_of_run(count));

	if (!run)
		return fail_memory();
	*run = (struct run){ .track = *track, .count = count };
	if (count)
		memcpy(run->events, events, count * sizeof(*events));
	*(backlog->oldest ? &backlog->newest->next : &backlog->oldest) = run;
	backlog->newest = run;
	backlog->bytes += size_of_run(count);
	while (backlog->bytes > backlog->max_bytes && backlog->oldest != run)
		TRY(forget_oldest(backlog));
	return 0;
}

int backlog_replay(const struct backlog *backlog, struct track_sink sink)
{
	vec_for_each(residue, &backlog->residues) {
		for (size_t i = 0; *residue && i < (*residue)->open.count; i++) {
			struct ring_event entry = { (*residue)->last.time,
						    (*residue)->open.items[i], EVENT_BEGAN_EARLIER,
						    (*residue)->last.cpu };

			TRY(sink.add(sink.context, &(*residue)->track, &entry, 1));
		}
	}
	for (const struct run *run = backlog->oldest; run; run = run->next)
		TRY(sink.add(sink.context, &run->track, run->events, run->count));
	return 0;
}

uint64_t backlog_forgotten(const struct backlog *backlog)
{
	return backlog->forgotten;
}
