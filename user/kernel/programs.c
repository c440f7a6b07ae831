#include "kernel/programs.h"

#include <string.h>
#include <sys/mman.h>

#include "base/descriptors.h"
#include "base/error.h"
#include "base/log.h"
#include "base/vec.h"
#include "kernel/skeleton.h"
#include "tracefs_probe.h"

#define MAX_PROGRAMS_WITH_CONTEXTS 4096
#define MAX_PROGRAMS_WITH_RUNTIMES 1024
#define MAX_CALLS_WITH_ARGUMENTS 8192
#define SAMPLE_BUFFER_SIZE (8U << 20)
/* For the types, and for libbpf's trials of what the kernel can do. */
#define DESCRIPTORS_TO_LOAD 8

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	AUTO_FREE char *text = NULL;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0)
		return 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			log_debug("%s", line);
	return 0;
}

int programs_fail(int code, const char *step)
{
	if (code == EPERM)
		return fail(code,
			    "the kernel does not let us %s; run tracer with sudo, outside any "
			    "container or lockdown that forbids BPF",
			    step);
	if (code == ENOMEM)
		return fail(code, "the kernel has no memory to %s; lower --buffer", step);
	return fail(code, "cannot %s: %s; 'tracer doctor' says what this kernel lacks", step,
		    strerror(code));
}

static size_t sites_size(const struct programs *programs)
{
	return (programs->config.site_count + CALIBRATION_SITES) * sizeof(struct probe_site);
}

static size_t functions_size(const struct programs *programs)
{
	return (programs->config.function_count + CALIBRATION_FUNCTIONS) *
	       sizeof(struct function_state);
}

static void size_runtime_maps(struct tracer_bpf *skeleton, const struct programs_settings *settings)
{
	if (settings->tick_ns)
		bpf_map__set_max_entries(skeleton->maps.runtime_layouts,
					 MAX_PROGRAMS_WITH_RUNTIMES);
	if (settings->explains) {
		bpf_map__set_max_entries(skeleton->maps.go_requests, MAX_GO_REQUESTS);
		bpf_map__set_max_entries(skeleton->maps.parked_goroutines, MAX_GO_REQUESTS);
	}
	bpf_map__set_value_size(skeleton->maps.go_requests, go_request_size(settings));
}

static void choose_hooks(struct tracer_bpf *skeleton, const struct programs_settings *settings)
{
	bool watches = settings->tick_ns || settings->counters;

	bpf_program__set_autoload(skeleton->progs.watch_threads, watches);
	bpf_program__set_autoload(skeleton->progs.on_birth, watches);
	bpf_program__set_autoload(skeleton->progs.on_tick, settings->tick_ns);
	bpf_program__set_autoload(skeleton->progs.on_switch, watches || settings->has_cpu_clock);
	bpf_program__set_autoload(skeleton->progs.on_waking, settings->explains);
	bpf_program__set_autoload(skeleton->progs.on_system_call, settings->explains);
	bpf_program__set_autoload(skeleton->progs.name_address, settings->explains);
	bpf_program__set_autoload(skeleton->progs.on_rename, settings->seeks_targets);
	bpf_program__set_autoload(skeleton->progs.on_cgroup_move, settings->seeks_targets);
	if (settings->reads_contexts)
		bpf_map__set_max_entries(skeleton->maps.context_addresses,
					 MAX_PROGRAMS_WITH_CONTEXTS);
	if (settings->keeps_arguments)
		bpf_map__set_max_entries(skeleton->maps.open_calls, MAX_CALLS_WITH_ARGUMENTS);
	bpf_program__set_autoload(skeleton->progs.on_spot_check, settings->spot_checks);
	bpf_map__set_max_entries(skeleton->maps.cpu_timers, (__u32)libbpf_num_possible_cpus());
	bpf_program__set_autoload(skeleton->progs.on_runtime, settings->has_cpu_clock);
	bpf_program__set_autoload(skeleton->progs.settle_counters, settings->counters);
	bpf_map__set_max_entries(skeleton->maps.samples,
				 settings->tick_ns ? SAMPLE_BUFFER_SIZE : (__u32)getpagesize());
	bpf_map__set_max_entries(
		skeleton->maps.counters,
		settings->counters ? (__u32)libbpf_num_possible_cpus() * MAX_COUNTERS : 1);
}

static int open_skeleton(const struct programs *programs, bool for_tracefs, struct tracer_bpf **out)
{
	const struct programs_config *config = &programs->config;
	struct tracer_bpf *skeleton = *out = tracer_bpf__open();

	if (!skeleton)
		return programs_fail(errno, "open the BPF programs");
	skeleton->rodata->config = config->settings;
	choose_hooks(skeleton, &config->settings);
	size_runtime_maps(skeleton, &config->settings);
	bpf_map__set_max_entries(skeleton->maps.sites,
				 (__u32)(sites_size(programs) / sizeof(struct probe_site)));
	bpf_map__set_max_entries(skeleton->maps.functions,
				 (__u32)(functions_size(programs) / sizeof(struct function_state)));
	bpf_map__set_max_entries(skeleton->maps.site_of_probe,
				 for_tracefs ? MAX_TRACEFS_PROBES * 2 : 1);
	bpf_program__set_autoload(skeleton->progs.on_tracefs_probe, for_tracefs);
	bpf_program__set_autoload(skeleton->progs.on_link_probe,
				  !for_tracefs && !config->has_no_probes);
	bpf_program__set_expected_attach_type(skeleton->progs.on_link_probe,
					      (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
	return 0;
}

static int load(struct tracer_bpf *skeleton)
{
	const struct bpf_object_skeleton *parts = skeleton->skeleton;

	/* libbpf takes a trial that got no descriptor to mean that the kernel lacks the feature. */
	if (!descriptors_are_free((unsigned)(parts->map_cnt + parts->prog_cnt) +
				  DESCRIPTORS_TO_LOAD))
		return programs_fail(EMFILE, "load the BPF programs");

	int result = tracer_bpf__load(skeleton);

	return result < 0 ? programs_fail(-result, "load the BPF programs") : 0;
}

/* Both skeletons list their maps in the same order. */
static int load_as_twin(struct tracer_bpf *twin, const struct tracer_bpf *first)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, twin->obj)
		bpf_program__set_autoload(program, program == twin->progs.on_tracefs_probe);
	for (int i = 0; i < twin->skeleton->map_cnt; i++) {
		struct bpf_map *map = *twin->skeleton->maps[i].map;
		bool is_own = map == twin->maps.site_of_probe || map == twin->maps.rodata ||
			      map == twin->maps.no_programs;

		if (!is_own &&
		    bpf_map__reuse_fd(map, bpf_map__fd(*first->skeleton->maps[i].map)) < 0)
			return programs_fail(errno, "share the BPF tables");
	}
	return load(twin);
}

int programs_add_tracefs(struct programs *programs)
{
	struct tracer_bpf *twin;

	if (programs->tracefs_skeleton)
		return 0;
	TRY(open_skeleton(programs, true, &twin));

	int result = load_as_twin(twin, programs->skeleton);

	if (result < 0)
		tracer_bpf__destroy(twin);
	else
		programs->tracefs_skeleton = twin;
	return result;
}

static void *map_table(const struct bpf_map *map, size_t size)
{
	void *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return table == MAP_FAILED ? NULL : table;
}

static int ignore_sample(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static int connect_to(struct programs *programs)
{
	struct tracer_bpf *skeleton = programs->skeleton;

	programs->sites = map_table(skeleton->maps.sites, sites_size(programs));
	programs->functions = map_table(skeleton->maps.functions, functions_size(programs));
	programs->trigger_state = &skeleton->bss->trigger_state;
	if (!programs->sites || !programs->functions)
		return programs_fail(errno, "map the BPF tables");
	for (int wakeup = 0; wakeup < WAKEUPS; wakeup++) {
		programs->wakeups[wakeup] = ring_buffer__new(programs_wakeup_fd(programs, wakeup),
							     ignore_sample, NULL, NULL);
		if (!programs->wakeups[wakeup])
			return programs_fail(errno, "map the BPF tables");
	}
	LIBBPF_OPTS(bpf_test_run_opts, run);

	if (bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.learn_namespace), &run) < 0)
		return programs_fail(errno, "run a BPF program");
	skeleton->links.on_thread_exit = bpf_program__attach(skeleton->progs.on_thread_exit);
	skeleton->links.on_fork = bpf_program__attach(skeleton->progs.on_fork);
	skeleton->links.on_exec = bpf_program__attach(skeleton->progs.on_exec);
	if (!skeleton->links.on_thread_exit || !skeleton->links.on_fork || !skeleton->links.on_exec)
		return programs_fail(errno, "watch threads end");
	return 0;
}

int programs_create(const struct programs_config *config, struct programs **out)
{
	AUTO(programs) programs = calloc(1, sizeof(*programs));

	if (!programs)
		return fail_memory();
	libbpf_set_print(log_libbpf);
	programs->config = *config;

	TRY(open_skeleton(programs, config->uses_tracefs, &programs->skeleton));
	TRY(load(programs->skeleton));
	programs->tracefs_skeleton = config->uses_tracefs ? programs->skeleton : NULL;
	TRY(connect_to(programs));
	*out = TAKE(programs);
	return 0;
}

void programs_destroy(struct programs *programs)
{
	if (!programs)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(programs->wakeups); i++)
		ring_buffer__free(programs->wakeups[i]);
	if (programs->sites)
		munmap(programs->sites, sites_size(programs));
	if (programs->functions)
		munmap(programs->functions, functions_size(programs));
	if (programs->tracefs_skeleton != programs->skeleton)
		tracer_bpf__destroy(programs->tracefs_skeleton);
	tracer_bpf__destroy(programs->skeleton);
	free(programs);
}

int programs_wakeup_fd(const struct programs *programs, enum wakeup wakeup)
{
	const struct tracer_bpf *skeleton = programs->skeleton;
	const struct bpf_map *maps[WAKEUPS] = { skeleton->maps.drain_wakeup,
						skeleton->maps.governor_wakeup,
						skeleton->maps.follower_wakeup,
						skeleton->maps.checker_wakeup,
						skeleton->maps.timer_wakeup };

	return bpf_map__fd(maps[wakeup]);
}

void programs_clear_wakeup(struct programs *programs, enum wakeup wakeup)
{
	ring_buffer__consume(programs->wakeups[wakeup]);
}

void programs_stop(struct programs *programs)
{
	__atomic_store_n(&programs->skeleton->bss->stopped, true, __ATOMIC_SEQ_CST);
}

struct programs_totals programs_totals(const struct programs *programs)
{
	const struct tracer_bpf__bss *shared = programs->skeleton->bss;

	return (struct programs_totals){ shared->slotless_events, shared->lost_fork_events,
					 shared->trampoline, shared->lost_samples,
					 shared->lost_work_records };
}

const struct hit_log *programs_slotless_hits(const struct programs *programs)
{
	return &programs->skeleton->bss->slotless_hits;
}

uint32_t programs_hit_cost(const struct programs *programs, enum site_kind kind)
{
	return programs->skeleton->bss->hit_cost_ns[kind];
}
