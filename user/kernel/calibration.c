#include "kernel/calibration.h"

#include <pthread.h>

#include "arch/cpu.h"
#include "base/clock.h"
#include "base/error.h"
#include "kernel/skeleton.h"
#include "process/process.h"

#define BATCHES 7
#define CALLS_IN_BATCH 64

struct timing {
	int kinds;
	uint64_t call_ns[SITE_KINDS];
};

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t time_calls(void (*function)(void))
{
	uint64_t batches[BATCHES];

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

		for (int call = 0; call < CALLS_IN_BATCH; call++)
			function();
		batches[batch] = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	qsort(batches, BATCHES, sizeof(batches[0]), compare_times);
	return batches[BATCHES / 2] / CALLS_IN_BATCH;
}

/* On a thread of its own, whose slot is freed when it ends. */
static void *time_all_kinds(void *argument)
{
	struct timing *timing = argument;

	for (int kind = 0; kind < timing->kinds; kind++)
		timing->call_ns[kind] = time_calls(native_cpu->calibration_code[kind]);
	return NULL;
}

static int add_point(struct programs *programs, const struct code_mapping *mapping, int fd,
		     struct probe_site site, struct attach_request *request)
{
	uintptr_t address = (uintptr_t)native_cpu->calibration_code[site.function];
	struct probe_point point = { .file_fd = fd,
				     .file_offset = address - mapping->start + mapping->file_offset,
				     .site = (uint32_t)(programs->config.site_count +
							request->points.count),
				     .is_return = site.kind == SITE_RETURN_PROBE };

	site.function += (uint32_t)programs->config.function_count;
	site.condition = CONDITION_ALWAYS;
	programs->sites[point.site] = site;
	return vec_push(&request->points, point);
}

static int add_points(struct programs *programs, const struct code_mapping *mapping, int fd,
		      int kinds, struct attach_request *request)
{
	for (int kind = 0; kind < kinds; kind++) {
		struct probe_site entry = { .function = (uint32_t)kind,
					    .flags = SITE_ENTRY | SITE_HIDDEN };
		struct probe_site exit = { .function = (uint32_t)kind,
					   .frame_offset = -native_cpu->return_address_size,
					   .kind = SITE_RETURN_PROBE,
					   .if_taken = ACTION_EXIT };

		entry.if_taken = kind == SITE_RETURN_PROBE ? ACTION_NONE : ACTION_EXIT;
		TRY(add_point(programs, mapping, fd, entry, request));
		if (kind == SITE_RETURN_PROBE)
			TRY(add_point(programs, mapping, fd, exit, request));
	}
	return 0;
}

static int attach_to_self(struct attacher *attacher, int kinds, int *fd,
			  struct attachment *attachment)
{
	CLEANUP(code_mappings_deinit) struct code_mappings mappings;
	uintptr_t address = (uintptr_t)native_cpu->calibration_code[0];

	TRY(code_mappings_init(&mappings, getpid()));
	vec_for_each(mapping, &mappings.list) {
		if (address < mapping->start || address >= mapping->end)
			continue;

		CLEANUP(attach_request_deinit)
		struct attach_request request = { .pid = getpid(), .is_in_own_code = true };

		*fd = code_mapping_open(mapping, getpid());
		TRY(*fd);
		TRY(add_points(attacher->programs, mapping, *fd, kinds, &request));
		return attacher_attach(attacher, &request, attachment);
	}
	return fail(ENOENT,
		    "tracer cannot find its own code in /proc; mount /proc for this pid namespace");
}

static int run_timing(struct programs *programs, struct timing *timing)
{
	struct tracer_bpf__bss *shared = programs->skeleton->bss;
	pthread_t thread;

	shared->calibrating = true;
	if (pthread_create(&thread, NULL, time_all_kinds, timing) != 0)
		return fail(EAGAIN, "cannot start a thread; raise the limit on processes");
	pthread_join(thread, NULL);
	shared->calibrating = false;
	if (!shared->blocks_taken[BLOCK_SLOT])
		return fail(ENOTSUP, "probes attach on this kernel but never fire for other "
				     "threads; update the kernel");
	timing->call_ns[SITE_RETURN_PROBE] -=
		MIN(timing->call_ns[SITE_RETURN_PROBE], timing->call_ns[SITE_EMULATED]);
	/* Not timed, but code that is mapped later may use one. It costs about an emulated hit. */
	if (timing->kinds <= SITE_RETURN_PROBE)
		timing->call_ns[SITE_RETURN_PROBE] = timing->call_ns[SITE_EMULATED];
	for (int kind = 0; kind < SITE_KINDS; kind++)
		shared->hit_cost_ns[kind] = (uint32_t)MAX(timing->call_ns[kind], 1);
	return 0;
}

int calibrate(struct attacher *attacher, bool with_return_probes)
{
	struct timing timing = { .kinds = with_return_probes ? SITE_KINDS : SITE_RETURN_PROBE };
	struct attachment attachment = { 0 };
	AUTO_CLOSE int own_file = -1;
	int result = attach_to_self(attacher, timing.kinds, &own_file, &attachment);

	if (result == 0)
		result = run_timing(attacher->programs, &timing);
	attachment_detach(&attachment);
	return result;
}
