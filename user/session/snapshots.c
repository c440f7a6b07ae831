#include "session/snapshots.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "format/v2.h"

#define TRIGGER_REST SECOND
#define SUFFIX ".trace"

struct saving {
	int fd;
	struct invoker invoker;
	char path[PATH_MAX], reason[FUNCTION_NAME_SIZE + 64];
};

int snapshots_init(struct snapshots *snapshots, struct recording *recording,
		   const struct output_file *output, const struct invoker *invoker)
{
	*snapshots =
		(struct snapshots){ .recording = recording,
				    .output = output->final_path ? output->name : "tracer" SUFFIX,
				    .invoker = *invoker };
	return workers_create(1, &snapshots->saver);
}

void snapshots_deinit(struct snapshots *snapshots)
{
	workers_destroy(TAKE(snapshots->saver));
}

int snapshots_take(struct snapshots *snapshots)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	AUTO_CLOSE int fd = memfd_create("snapshot", MFD_CLOEXEC);
	AUTO_FCLOSE FILE *stream = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "w");
	AUTO(v2_writer) writer = NULL;

	if (!stream ||
	    (options_keep_data(&snapshots->recording->options) && fchmod(fd, S_IRUSR) < 0))
		return fail(errno, "cannot make a snapshot: %s", strerror(errno));
	TRY(v2_writer_create(stream, "the snapshot", &catalog, &writer));
	TRY(recording_snapshot(snapshots->recording, &catalog, v2_writer_sink(writer)));
	TRY(v2_writer_finish(writer));
	return take_fd(&fd);
}

/* "out.trace" gives "out.1.trace". An existing file keeps its number. */
static void choose_path(struct snapshots *snapshots, char path[PATH_MAX])
{
	const char *name = snapshots->output;
	size_t stem = strlen(name) - (text_ends_with(name, SUFFIX) ? strlen(SUFFIX) : 0);
	struct stat status;

	do
		snprintf(path, PATH_MAX, "%.*s.%u%s", (int)stem, name, ++snapshots->last_number,
			 name + stem);
	while (lstat(path, &status) == 0);
}

static void write_file(void *argument)
{
	AUTO_FREE struct saving *saving = argument;
	AUTO_CLOSE int fd = saving->fd;
	CLEANUP(output_file_deinit) struct output_file file;

	if (output_file_init(&file, saving->path, &saving->invoker) < 0 ||
	    output_file_copy(&file, fd) < 0)
		log_info("%s: no snapshot, as we %s", saving->reason, error_message());
	else
		log_info("%s: wrote %s", saving->reason, saving->path);
}

void snapshots_save(struct snapshots *snapshots, const char *reason)
{
	AUTO_FREE struct saving *saving = calloc(1, sizeof(*saving));
	int fd = saving ? snapshots_take(snapshots) : fail_memory();

	if (fd < 0) {
		log_info("%s: %s", reason, error_message());
		return;
	}
	saving->fd = fd;
	saving->invoker = snapshots->invoker;
	snprintf(saving->reason, sizeof(saving->reason), "%s", reason);
	choose_path(snapshots, saving->path);
	workers_run(snapshots->saver, write_file, TAKE(saving));
}

static void save_triggered(struct snapshots *snapshots, const struct trigger_state *news)
{
	struct function_name name;
	char reason[FUNCTION_NAME_SIZE + 64];

	planned_function_name(&snapshots->recording->plan->functions.items[news->function], &name);
	snprintf(reason, sizeof(reason), "%s took %s on thread %u", name.name,
		 TIME_TEXT(news->duration), news->tid);
	snapshots_save(snapshots, reason);
	snapshots->rearm_at =
		++snapshots->triggered < MAX_TRIGGERED_FILES ? clock_now() + TRIGGER_REST : FOREVER;
	if (snapshots->rearm_at == FOREVER)
		log_info("that is %d triggered snapshots; further calls are only counted",
			 MAX_TRIGGERED_FILES);
}

void snapshots_check_trigger(struct snapshots *snapshots)
{
	struct trigger_state *news = snapshots->recording->programs->trigger_state;

	if (!snapshots->rearm_at && !__atomic_load_n(&news->is_armed, __ATOMIC_ACQUIRE)) {
		save_triggered(snapshots, news);
	} else if (snapshots->rearm_at && clock_now() >= snapshots->rearm_at) {
		/* Another thread may have fired at the same moment, and been held too late for the
		 * snapshot. */
		drain_release_rings(snapshots->recording->drain);
		snapshots->rearm_at = 0;
		__atomic_store_n(&news->is_armed, true, __ATOMIC_RELEASE);
	}
}
