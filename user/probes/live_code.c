#include "probes/live_code.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "arch/cpu.h"

void live_code_update(struct live_code *code, const struct plan *plan, struct image *view)
{
	live_code_deinit(code);
	code->plan = plan;
	code->view = view;
	code->allows_return_probes = plan_return_probes_suit(plan, view);
	live_code_refresh(code);
}

void live_code_deinit(struct live_code *code)
{
	image_destroy(TAKE(code->view));
}

void live_code_refresh(struct live_code *code)
{
	code->window_size = 0;
}

/* The bytes from `address` to the end of its window, or NULL. */
static const uint8_t *read_memory(struct live_code *code, const struct code_mapping *mapping,
				  uint64_t address, size_t *available)
{
	if (address - code->window_start >= code->window_size) {
		uint64_t aligned = address - address % CODE_WINDOW;

		code->window_start = MAX(aligned, mapping->start);

		ssize_t size = pread(code->view->memory_fd, code->window,
				     MIN(aligned + CODE_WINDOW, mapping->end) - code->window_start,
				     (off_t)code->window_start);

		code->window_size = (uint64_t)MAX(size, 0);
		if (address - code->window_start >= code->window_size)
			return NULL;
	}
	*available = code->window_start + code->window_size - address;
	return code->window + (address - code->window_start);
}

/* Where the mapping has this address of the module's, or 0. */
static uint64_t address_in(const struct code_mapping *mapping, const struct module *module,
			   uint64_t address)
{
	if (mapping->module != module || !elf_file_segment(&module->file, address))
		return 0;

	uint64_t within = elf_file_offset(&module->file, address) - mapping->file_offset;

	return within < mapping->end - mapping->start ? mapping->start + within : 0;
}

/* Breakpoints do not count, whoever set them. */
static bool differs(uint64_t address, const uint8_t *memory, const uint8_t *original, size_t size)
{
	if (memcmp(memory, original, size) == 0)
		return false;
	for (size_t i = 0; i < size; i++)
		if (memory[i] != original[i] &&
		    !cpu_is_breakpoint_byte(native_cpu, address + i, memory[i]))
			return true;
	return false;
}

static enum obstacle compare_in(struct live_code *code, const struct code_mapping *mapping,
				uint64_t address, const uint8_t *original, size_t size)
{
	size = MIN(size, mapping->end - address);
	for (size_t done = 0, available; done < size; done += available) {
		const uint8_t *memory = read_memory(code, mapping, address + done, &available);

		if (!memory)
			return OBSTACLE_PROCESS_GONE;
		if (differs(address + done, memory, original + done, MIN(available, size - done)))
			return OBSTACLE_PATCHED;
	}
	return OBSTACLE_NONE;
}

/* A file can be mapped twice, and then both get the breakpoints. */
static enum obstacle compare(struct live_code *code, struct module *module,
			     struct address_range range)
{
	size_t available;
	const uint8_t *original = elf_file_bytes(&module->file, range.start, &available);

	vec_for_each(mapping, &code->view->mappings.list) {
		uint64_t address = address_in(mapping, module, range.start);
		enum obstacle obstacle = address && original && code->view->memory_fd >= 0
						 ? compare_in(code, mapping, address, original,
							      MIN(range.size, available))
						 : OBSTACLE_NONE;

		if (obstacle)
			return obstacle;
	}
	return OBSTACLE_NONE;
}

/* Finds a mapping of the site that can take a breakpoint. */
static enum obstacle find_site(const struct live_code *code, const struct module *module,
			       uint64_t site, const struct code_mapping **found)
{
	enum obstacle obstacle = OBSTACLE_MOVED;

	vec_for_each(mapping, &code->view->mappings.list) {
		if (!address_in(mapping, module, site))
			continue;
		*found = mapping;
		if (!mapping->is_writable && !mapping->is_shared)
			return OBSTACLE_NONE;
		obstacle = mapping->is_shared ? OBSTACLE_SHARED : OBSTACLE_WRITABLE;
	}
	return obstacle;
}

static enum obstacle check_site(struct live_code *code, const struct planned_function *function,
				const struct planned_site *site)
{
	const struct code_mapping *mapping;
	enum obstacle obstacle = find_site(code, function->module, site->address, &mapping);

	if (site->probe.kind == SITE_RETURN_PROBE && !code->allows_return_probes)
		return OBSTACLE_RETURN_PROBE;
	if (!obstacle && mapping->is_read_by_program)
		return OBSTACLE_READ_BY_PROGRAM;
	if (obstacle || range_contains(function->range, site->address))
		return obstacle;
	return compare(code, function->module,
		       (struct address_range){ site->address, native_cpu->longest_instruction });
}

enum obstacle live_code_check(struct live_code *code, uint32_t index)
{
	const struct planned_function *function = &code->plan->functions.items[index];
	enum obstacle obstacle = OBSTACLE_NONE;

	if (!module_is_unchanged(function->module))
		return OBSTACLE_FILE_CHANGED;
	for (uint32_t i = 0; !obstacle && i < function->site_count; i++)
		obstacle = check_site(code, function,
				      &code->plan->sites.items[function->first_site + i]);
	return obstacle ?: compare(code, function->module, function->range);
}

static bool is_on_overlay(const struct module *module)
{
	struct statfs status;

	return fstatfs(module->file.fd, &status) == 0 && status.f_type == OVERLAYFS_SUPER_MAGIC;
}

static enum obstacle confirm_site(struct live_code *code, const struct module *module,
				  uint64_t site)
{
	const struct code_mapping *mapping;
	enum obstacle obstacle = find_site(code, module, site, &mapping);
	size_t available;

	/* Code that was made writable keeps the breakpoints that it has. */
	if (obstacle == OBSTACLE_MOVED || code->view->memory_fd < 0)
		return obstacle;

	const uint8_t *memory =
		read_memory(code, mapping, address_in(mapping, module, site), &available);

	if (!memory)
		return OBSTACLE_PROCESS_GONE;
	if (cpu_is_breakpoint(native_cpu, memory, available))
		return OBSTACLE_NONE;
	return obstacle ?: is_on_overlay(module) ? OBSTACLE_OVERLAY : OBSTACLE_NOT_PLACED;
}

enum obstacle live_code_confirm(struct live_code *code, uint32_t index)
{
	const struct planned_function *function = &code->plan->functions.items[index];
	enum obstacle obstacle = OBSTACLE_NONE;

	for (uint32_t i = 0; !obstacle && i < function->site_count; i++)
		obstacle = confirm_site(code, function->module,
					code->plan->sites.items[function->first_site + i].address);
	return obstacle;
}

const char *obstacle_reason(enum obstacle obstacle)
{
	static const char *const reasons[OBSTACLES] = {
		[OBSTACLE_FILE_CHANGED] = "the file is open for writing, or has changed since it "
					  "was read",
		[OBSTACLE_RETURN_PROBE] = "return probes are not safe in that process; use --exits "
					  "instruction",
		[OBSTACLE_READ_BY_PROGRAM] = "a process copies or hashes that code as it starts; "
					     "attach to it with -p once it is up",
		[OBSTACLE_MOVED] = "the code is no longer mapped from the file, as after a move to "
				   "anonymous or huge pages",
		[OBSTACLE_WRITABLE] =
			"the code is writable, and the kernel puts no breakpoint there",
		[OBSTACLE_SHARED] = "the code is in a shared mapping, and the kernel puts no "
				    "breakpoint there",
		[OBSTACLE_PATCHED] = "the code in memory differs from the file",
		[OBSTACLE_OVERLAY] =
			"overlayfs has copied the file up since it was mapped, as after "
			"a chmod; only a restart of the process mends that",
		[OBSTACLE_NOT_PLACED] =
			"their breakpoints are not there, as on huge pages or after "
			"a debugger has removed them",
	};

	return reasons[obstacle];
}
