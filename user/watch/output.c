#include "watch/output.h"

#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

#define MAX_WAITING 256

void output_job_deinit(struct output_job *job)
{
	cleanup_stream(&job->trace);
	cleanup_stream(&job->summary);
	free(job->line);
	free(job->line_if_saved);
}

static void destroy_job(void *job)
{
	output_job_deinit(job);
	free(job);
}

/* Says only when writing begins to fail, and when it works again. */
static int note_outcome(struct output *output, int result)
{
	if (result < 0 && !output->is_failing)
		log_info("warning: %s; incidents are still counted and printed", error_message());
	if (result >= 0 && output->is_failing)
		log_info("can write in %s again", output->store->options.path);
	output->is_failing = result < 0;
	return result;
}

static int save(void *context)
{
	struct output *output = context;

	for (struct output_job *job; (job = queue_await(&output->to_save, output->saver.stop_fd));
	     destroy_job(job)) {
		int is_saved = job->trace ? note_outcome(output, store_add(output->store, job->file,
									   job->trace))
					  : false;
		char **line = is_saved > 0 ? &job->line_if_saved : &job->line;

		output->traces_dropped += is_saved < 0;
		if (job->summary &&
		    note_outcome(output, store_replace_summary(output->store, job->summary)) < 0)
			output->summaries_dropped++;
		if (*line && queue_push(&output->to_print, *line))
			*line = NULL;
		output->lines_dropped += *line != NULL;
	}
	return 0;
}

/* A pipe that is ready takes PIPE_BUF bytes without waiting. */
static bool print_line(const char *line, int stop_fd)
{
	struct pollfd events[] = { { .fd = STDOUT_FILENO, .events = POLLOUT },
				   { .fd = stop_fd, .events = POLLIN } };

	for (ssize_t written; *line; line += written) {
		while (clock_poll_until(events, ARRAY_SIZE(events), FOREVER) <= 0)
			continue;
		written = events[0].revents ? write(STDOUT_FILENO, line, strnlen(line, PIPE_BUF))
					    : -1;
		if (written < 0)
			return false;
	}
	return true;
}

static int print(void *context)
{
	struct output *output = context;

	for (char *line; (line = queue_await(&output->to_print, output->printer.stop_fd));
	     free(line))
		output->lines_dropped += !print_line(line, output->printer.stop_fd);
	return 0;
}

int output_start(struct output *output, struct store *store)
{
	output->store = store;
	TRY(queue_init(&output->to_save, MAX_WAITING));
	TRY(queue_init(&output->to_print, MAX_WAITING));
	TRY(task_start(&output->printer, print, output));
	return task_start(&output->saver, save, output);
}

void output_send(struct output *output, struct output_job *job)
{
	struct output_job *queued = malloc(sizeof(*queued));

	if (queued) {
		*queued = *job;
		if (queue_push(&output->to_save, queued)) {
			*job = (struct output_job){ 0 };
			return;
		}
	}
	free(queued);
	output->traces_dropped += job->trace != NULL;
	output->summaries_dropped += job->summary != NULL;
	output->lines_dropped += job->line != NULL;
}

void output_stop(struct output *output)
{
	task_stop(&output->saver);
	task_stop(&output->printer);
	queue_deinit(&output->to_save, destroy_job);
	queue_deinit(&output->to_print, free);
}
