/* Snapshots of a recording: in memory for a client, or in numbered files for a signal or a trigger.
 */
#pragma once

#include "session/output_file.h"
#include "session/recording.h"

#define MAX_TRIGGERED_FILES 20

struct snapshots {
	struct recording *recording;
	const char *output; /* that the files are named after */
	struct invoker invoker;
	struct workers *saver;
	unsigned last_number, triggered;
	uint64_t rearm_at; /* 0 while the trigger is armed */
};

int snapshots_init(struct snapshots *snapshots, struct recording *recording,
		   const struct output_file *output, const struct invoker *invoker);
/* Waits for the files to be written. */
void snapshots_deinit(struct snapshots *snapshots);

/* Returns the descriptor of a trace in memory. */
int snapshots_take(struct snapshots *snapshots);
/* A failure is logged, and is no reason to end the recording. */
void snapshots_save(struct snapshots *snapshots, const char *reason);
/* Saves one if a trigger has fired, and arms that again when it is time. */
void snapshots_check_trigger(struct snapshots *snapshots);
