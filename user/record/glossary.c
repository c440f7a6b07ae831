#include "record/glossary.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "trace/vocabulary.h"

/* After so many labels that name a waker, the next need a wait that is twice as long. */
#define WAKERS_PER_DOUBLING 1024

int glossary_init(struct glossary *glossary, const struct plan *plan)
{
	static const char *const fixed[] = {
		MARK_BEGAN_EARLIER,  MARK_END_UNKNOWN,		 FRAME_NAME_LOST,
		FRAME_NAME_UNPROBED, FRAME_NAME_UNKNOWN_CALLERS, FRAME_NAME_RUNNABLE
	};
	uint32_t label;

	*glossary = (struct glossary){ .plan = plan };
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		TRY(glossary_label(glossary,
				   (struct method_line){ CLASS_TRACER, fixed[i], "()", NULL, 0 },
				   &label));
	return 0;
}

void glossary_deinit(struct glossary *glossary)
{
	trace_catalog_deinit(&glossary->labels);
	idmap_deinit(&glossary->by_text);
	vec_free(&glossary->free_tracks);
}

/* FNV-1a, with the terminator. */
static uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	while (*text++);
	return hash;
}

static uint64_t hash_line(const struct method_line *line)
{
	uint64_t hash = hash_text(0xcbf29ce484222325 + (uint32_t)line->line, line->class_name);

	return hash_text(hash_text(hash_text(hash, line->name), line->signature),
			 line->source ?: "");
}

int glossary_label(struct glossary *glossary, struct method_line line, uint32_t *label)
{
	uint64_t key = hash_line(&line);

	if (idmap_find(&glossary->by_text, key, label))
		return 0;
	*label = FIRST_LABEL + (uint32_t)glossary->labels.methods.count;
	TRY(trace_catalog_add_method(&glossary->labels, line));
	return idmap_add(&glossary->by_text, key, *label);
}

int glossary_waker_label(struct glossary *glossary, struct method_line line, uint64_t wait_ns,
			 uint32_t *label)
{
	unsigned doublings = MIN(glossary->wakers_named / WAKERS_PER_DOUBLING, 63);

	if (idmap_find(&glossary->by_text, hash_line(&line), label))
		return true;
	if (doublings && wait_ns >> doublings < MILLISECOND) {
		glossary->wakers_left_out++;
		return false;
	}
	glossary->wakers_named++;
	TRY(glossary_label(glossary, line, label));
	return true;
}

struct method_line glossary_line(const struct glossary *glossary, uint32_t index,
				 struct function_name *name)
{
	if (index >= FIRST_LABEL)
		return glossary->labels.methods.items[index - FIRST_LABEL].text;

	const struct planned_function *function = &glossary->plan->functions.items[index];
	struct module *module = function->module;
	struct method_line line = { module->name, name->name, name->signature, NULL, 0 };

	planned_function_name(function, name);
	if (function->span)
		return (struct method_line){ CLASS_TRACER, name->name, "()", module->name, 0 };
	pthread_mutex_lock(&glossary->plan->image->lock);
	line.source = source_lines_find(&module->lines, module->debug.elf ?: module->file.elf,
					function->range.start, &line.line);
	pthread_mutex_unlock(&glossary->plan->image->lock);
	return line;
}

void glossary_number_track(struct glossary *glossary, struct track *track)
{
	if (track->serial)
		return;
	track->serial = glossary->free_tracks.count
				? glossary->free_tracks.items[--glossary->free_tracks.count]
				: ++glossary->last_track;
}

int glossary_release_track(struct glossary *glossary, const struct track *track)
{
	return track->serial ? vec_push(&glossary->free_tracks, track->serial) : 0;
}

void track_name_thread(struct track *track, const char *last_name, bool is_running)
{
	char entry[32], name[sizeof(track->name)];

	snprintf(entry, sizeof(entry), "task/%u/comm", track->tid);

	ssize_t length =
		is_running ? procfs_read(PROC_PATH((pid_t)track->pid, entry), name, sizeof(name))
			   : 0;

	if (length > 0)
		snprintf(track->name, sizeof(track->name), "%.*s", (int)length - 1, name);
	else
		snprintf(track->name, sizeof(track->name), "%.*s", THREAD_NAME_SIZE, last_name);
}
