#include "collect/track.h"

#include <stdio.h>

#include "base/procfs.h"

void track_numbers_assign(struct track_numbers *numbers, struct track *track)
{
	if (track->serial)
		return;
	track->serial =
		numbers->free.count ? numbers->free.items[--numbers->free.count] : ++numbers->last;
}

int track_numbers_release(struct track_numbers *numbers, const struct track *track)
{
	return track->serial ? vec_push(&numbers->free, track->serial) : 0;
}

void track_read_name(struct track *track, const char *last_name, bool is_running)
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
