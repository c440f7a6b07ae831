/* Takes a file through all that tracer does with one: its tables, its names and lines, its plan. */
#include <assert.h>
#include <sys/mman.h>

#include "binary/markers.h"
#include "explain/unwind_rules.h"
#include "plan/plan.h"

static int fd;
static char path[32];

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	(void)count, (void)arguments;
	unsetenv("DEBUGINFOD_URLS");
	fd = memfd_create("input", MFD_CLOEXEC);
	assert(fd >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return 0;
}

static void check_function(const struct plan *plan, const struct planned_function *function)
{
	struct module *module = function->module;
	struct function_name name;
	struct source_frames frames;
	int line;

	planned_function_name(function, &name);
	module_find_source(module, function->range.start, &line);
	module_find_frames(module, function->range.start + function->range.size / 2, &frames);
	assert(!function->skip || !function->site_count);
	for (uint32_t i = 0; i < function->site_count; i++) {
		const struct planned_site *site = &plan->sites.items[function->first_site + i];

		assert(elf_file_is_code(&module->file, site->address));
		assert(site->probe.callee == NO_FUNCTION ||
		       site->probe.callee < plan->functions.count);
	}
}

/* The file's own bytes serve as the stack. */
static void unwind_and_find_markers(const struct module *module, const uint8_t *bytes, size_t size)
{
	AUTO_VEC struct markers markers = { 0 };

	vec_for_each(range, &module->eh_frame.ranges) {
		struct frame_state state = { .cpu = module->file.cpu,
					     .stack = cursor_over(bytes, size) };
		struct unwind_row row;
		uint64_t cfa;

		if (eh_frame_row(&module->eh_frame, range,
				 range->range.start + range->range.size / 2, &row) &&
		    rules_find_cfa(&row, &state, &cfa))
			rules_restore(&row, &state, cfa);
	}
	markers_find(&module->file, &markers);
	vec_for_each(marker, &markers.list)
		marker_matches(marker, "python:gc-start");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct selection everything = { 0 };
	struct plan_options options = { .selection = &everything,
					.exits = size % 3,
					.only_slow_calls = size % 2,
					.is_before_start = true };
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;

	if (ftruncate(fd, (off_t)size) < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
		abort();
	if (image_create_from_file(path, &image) < 0 || plan_create(image, &options, &plan) < 0)
		return 0;
	vec_for_each(function, &plan->functions)
		check_function(plan, function);
	unwind_and_find_markers(image->modules.items[0], bytes, size);
	return 0;
}
