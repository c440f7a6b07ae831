#include "session/options.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "govern/governor.h"
#include "trace/vocabulary.h"

/* docs/how-it-works.md gives the reasons for these sizes. */
#define FLIGHT_RING 32768
#define STREAM_RING 262144
#define BUSY_FILTERED_RING 65536
#define BUSY_THRESHOLD (100 * MICROSECOND)
#define DEFAULT_MEMORY_CAP (UINT64_C(2) << 30)
/* Under a smaller budget than this, stacks are sampled less often. */
#define EXPLAINING_TICK MILLISECOND
#define BUDGET_FOR_FULL_RATE 0.05
#define POSTGRESQL_STATEMENT "debug_query_string"
#define WATCH_TICK (5 * MILLISECOND)

const char *mode_name(enum mode mode)
{
	static const char *const names[] = { [MODE_LONG_RUNNING] = MODE_NAME_LONG_RUNNING,
					     [MODE_ALL_METHODS] = MODE_NAME_ALL_METHODS,
					     [MODE_STREAM] = MODE_NAME_STREAM,
					     [MODE_SAMPLE] = MODE_NAME_SAMPLE };

	return names[mode];
}

const char *probing_name(enum probing_choice probing)
{
	static const char *const names[] = {
		[PROBE_AUTO] = "auto", [PROBE_ALL] = "all", [PROBE_NONE] = "none"
	};

	return names[probing];
}

void options_forgo_probes(struct recording_options *options)
{
	static const struct selection everything;

	options->probing = PROBE_NONE;
	options->selection = &everything;
	options->no_explaining = false;
	options->threshold_ns = MAX(options->threshold_ns, BUSY_THRESHOLD);
	/* Waits have no length on a CPU clock. */
	if (options->clock != CLOCK_IS_WALL) {
		options->mode = MODE_SAMPLE;
		options->interval_ns = EXPLAINING_TICK;
	}
}

bool options_use_probes(const struct recording_options *options)
{
	return options->mode != MODE_SAMPLE && options->probing != PROBE_NONE;
}

uint64_t options_memory_cap(const struct recording_options *options)
{
	unsigned long long available_kib;

	if (options->max_bytes ||
	    procfs_number("/proc/meminfo", "MemAvailable:", 10, &available_kib) < 0)
		return options->max_bytes ?: DEFAULT_MEMORY_CAP;
	return MIN(DEFAULT_MEMORY_CAP, available_kib * 1024 / 4);
}

static uint64_t default_ring(const struct recording_options *options, size_t threads,
			     uint64_t event_size)
{
	uint64_t events = STREAM_RING;

	if (options->mode == MODE_ALL_METHODS)
		return FLIGHT_RING;
	if (options->mode != MODE_STREAM)
		return options->mode == MODE_LONG_RUNNING && options->threshold_ns < BUSY_THRESHOLD
			       ? BUSY_FILTERED_RING
			       : 0;
	while (events > MIN_DRAINED_RING &&
	       2 * threads * events * event_size > options_memory_cap(options))
		events /= 2;
	return events;
}

struct programs_settings options_settings(const struct recording_options *options, size_t threads)
{
	struct programs_settings settings = {
		.filter = options->mode == MODE_LONG_RUNNING,
		.overwrites = options->mode == MODE_ALL_METHODS,
		.has_cpu_clock = options->clock != CLOCK_IS_WALL,
		.follows_children = !options->no_children,
		.seeks_targets = options->selectors.list.count > 0,
		.samples_sparingly = options->is_watch,
		.counters = (uint8_t)options->counters.count,
		.has_triggers = options->selection->triggers.list.count > 0,
		.has_spans = options->selection->spans.count > 0,
		.counts_allocations = options->selection->counts_allocations,
		.wakeup_cost_ns = options->budget > 0 ? governor_look_cost(options->budget) : 0,
		.tick_ns = options->mode == MODE_SAMPLE ? options->interval_ns : 0,
	};
	uint64_t ring = settings.overwrites || settings.tick_ns ? SMALLEST_RING : MIN_DRAINED_RING;

	settings.threshold = settings.filter ? options->threshold_ns : 0;
	settings.explains = settings.filter && !options->no_explaining && !settings.has_cpu_clock &&
			    options->threshold_ns >= BUSY_THRESHOLD;
	settings.keeps_requests = settings.explains && options->keeps_requests;
	settings.reads_contexts = settings.explains && options->contexts.count;
	settings.context_means_busy = settings.reads_contexts && options->context_means_busy;
	settings.keeps_arguments =
		settings.explains && options->selection->with_arguments.list.count;
	settings.spot_checks = settings.explains && options->checked_selection;
	if (options->is_watch)
		settings.tick_ns = MIN(MAX(options->threshold_ns / 2, EXPLAINING_TICK), WATCH_TICK);
	else if (settings.explains)
		settings.tick_ns =
			(uint64_t)(EXPLAINING_TICK *
				   MAX(options->budget > 0 ? BUDGET_FOR_FULL_RATE / options->budget
							   : 1,
				       1));
	for (uint64_t wanted = options->ring_events
				       ?: default_ring(options, threads, event_stride(&settings));
	     ring < wanted;)
		ring *= 2;
	settings.ring_mask = ring - 1;
	return settings;
}

bool options_may_sample(const struct recording_options *options)
{
	return options_settings(options, 1).tick_ns ||
	       (options->mode == MODE_LONG_RUNNING && options->probing != PROBE_ALL);
}

bool options_keep_data(const struct recording_options *options)
{
	return options->keeps_requests || options->contexts.count ||
	       options->selection->with_arguments.list.count;
}

int options_add_context(struct recording_options *options, const char *symbol)
{
	struct context_symbols *symbols = &options->contexts;

	if (!*symbol)
		return fail(EINVAL, "the name is empty; give that of a global string");
	for (size_t i = 0; i < symbols->count; i++)
		if (strcmp(symbols->names[i], symbol) == 0)
			return 0;
	if (symbols->count == MAX_CONTEXTS)
		return fail(E2BIG, "at most %d strings can be read; drop one", MAX_CONTEXTS);
	symbols->names[symbols->count++] = symbol;
	return 0;
}

void options_default_context(struct recording_options *options)
{
	if (options->keeps_requests && !options->contexts.count) {
		options->contexts = (struct context_symbols){ { POSTGRESQL_STATEMENT }, 1 };
		options->context_means_busy = true;
	}
}
