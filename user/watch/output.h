/* Saves traces and prints lines, each on a thread of its own, so that neither can hold up a watch.
 */
#pragma once

#include "base/queue.h"
#include "base/task.h"
#include "watch/store.h"

/* Any part may be missing. It owns them all. */
struct output_job {
	FILE *trace, *summary;
	struct kept_file file;
	char *line;
	char *line_if_saved; /* names the file too */
};

struct output {
	struct store *store;
	struct queue to_save, to_print;
	struct task saver, printer;
	bool is_failing;
	_Atomic uint64_t traces_dropped, lines_dropped, summaries_dropped;
};

/* `output` starts zeroed. */
int output_start(struct output *output, struct store *store);
/* Takes the job's parts. If there is no room, they are counted as dropped. */
void output_send(struct output *output, struct output_job *job);
void output_job_deinit(struct output_job *job);
/* Finishes what was sent. */
void output_stop(struct output *output);
