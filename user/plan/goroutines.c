#include "plan/goroutines.h"

#include "binary/go_symbols.h"

/* The linker places the pointer among any C thread-locals. */
static bool find_pointer(struct module *module, struct thread_local *pointer)
{
	const struct symbol *setter = go_symbols_find_setter(&module->symbols);
	size_t available;
	const uint8_t *bytes =
		setter ? elf_file_bytes(&module->file, setter->address, &available) : NULL;

	return bytes && module->file.cpu->find_thread_local_store(
				bytes, MIN(available, setter->size), setter->address, pointer);
}

static bool mark(const struct thread_local *pointer, uint64_t address, struct probe_site *probe)
{
	int64_t offset = pointer->slot ? (int64_t)(pointer->slot - address) : pointer->offset;

	probe->flags |= SITE_IN_GO;
	probe->goroutine = (struct goroutine_pointer){ (int32_t)offset, pointer->slot != 0 };
	return offset == probe->goroutine.offset;
}

bool goroutines_mark_site(struct module *module, uint64_t address, struct probe_site *probe)
{
	struct thread_local pointer;

	return find_pointer(module, &pointer) && mark(&pointer, address, probe);
}

static bool mark_function(struct plan *plan, const struct planned_function *function,
			  const struct thread_local *pointer)
{
	for (uint32_t i = 0; i < function->site_count; i++) {
		struct planned_site *site = &plan->sites.items[function->first_site + i];

		if (!mark(pointer, site->address, &site->probe))
			return false;
	}
	return true;
}

static void mark_module(struct planner *planner, struct module *module)
{
	struct plan *plan = planner->plan;
	struct thread_local pointer;
	bool is_found = find_pointer(module, &pointer);

	for (uint32_t i = planner->first_function; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];

		if (function->module != module || !function->site_count)
			continue;
		/* Only C has unwind entries, and it runs on the thread's own stack. */
		if (is_found ? !mark_function(plan, function, &pointer)
			     : !eh_frame_find(&module->eh_frame, function->range.start))
			plan_skip_function(plan, i, SKIP_NO_GOROUTINE_POINTER);
	}
}

void goroutines_mark_functions(struct planner *planner)
{
	vec_for_each(module, &planner->image->modules)
		if ((*module)->file.is_go)
			mark_module(planner, *module);
}
