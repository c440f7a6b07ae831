#include "explain/labels.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "trace/vocabulary.h"

/* After so many labels that name a waker, the next need a wait that is twice as long. */
#define WAKERS_PER_DOUBLING 1024

int labels_init(struct labels *labels, const struct plan *plan)
{
	static const char *const fixed[] = {
		MARK_BEGAN_EARLIER,  MARK_END_UNKNOWN,		 FRAME_NAME_LOST,
		FRAME_NAME_UNPROBED, FRAME_NAME_UNKNOWN_CALLERS, FRAME_NAME_RUNNABLE
	};
	uint32_t label;

	*labels = (struct labels){ .plan = plan };
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		TRY(labels_add(labels,
			       (struct method_line){ CLASS_TRACER, fixed[i], "()", NULL, 0 },
			       &label));
	return 0;
}

void labels_deinit(struct labels *labels)
{
	trace_catalog_deinit(&labels->lines);
	idmap_deinit(&labels->by_text);
	vec_free(&labels->free_tracks);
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

int labels_add(struct labels *labels, struct method_line line, uint32_t *label)
{
	uint64_t key = hash_line(&line);

	if (idmap_find(&labels->by_text, key, label))
		return 0;
	*label = FIRST_LABEL + (uint32_t)labels->lines.methods.count;
	TRY(trace_catalog_add_method(&labels->lines, line));
	return idmap_add(&labels->by_text, key, *label);
}

int labels_add_waker(struct labels *labels, struct method_line line, uint64_t wait_ns,
		     uint32_t *label)
{
	unsigned doublings = MIN(labels->wakers_named / WAKERS_PER_DOUBLING, 63);

	if (idmap_find(&labels->by_text, hash_line(&line), label))
		return true;
	if (doublings && wait_ns >> doublings < MILLISECOND) {
		labels->wakers_left_out++;
		return false;
	}
	labels->wakers_named++;
	TRY(labels_add(labels, line, label));
	return true;
}

struct method_line labels_line(const struct labels *labels, uint32_t index,
			       struct function_name *name)
{
	if (index >= FIRST_LABEL)
		return labels->lines.methods.items[index - FIRST_LABEL].text;

	const struct planned_function *function = &labels->plan->functions.items[index];
	struct module *module = function->module;
	struct method_line line = { module->name, name->name, name->signature, NULL, 0 };

	planned_function_name(function, name);
	if (function->span)
		return (struct method_line){ CLASS_TRACER, name->name, "()", module->name, 0 };
	pthread_mutex_lock(&labels->plan->image->lock);
	line.source = source_lines_find(&module->lines, module->debug.elf ?: module->file.elf,
					function->range.start, &line.line);
	pthread_mutex_unlock(&labels->plan->image->lock);
	return line;
}

void labels_number_track(struct labels *labels, struct track *track)
{
	if (track->serial)
		return;
	track->serial = labels->free_tracks.count
				? labels->free_tracks.items[--labels->free_tracks.count]
				: ++labels->last_track;
}

int labels_release_track(struct labels *labels, const struct track *track)
{
	return track->serial ? vec_push(&labels->free_tracks, track->serial) : 0;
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
