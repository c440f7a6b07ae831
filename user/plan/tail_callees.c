#include "plan/tail_callees.h"

#include "base/error.h"

uint64_t slot_of_stub(struct module *module, uint64_t address)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(&module->file, address, &available);

	return bytes ? module->file.cpu->find_stub_slot(bytes, available, address) : 0;
}

/*
 * An ifunc that is not bound yet will pick what it picked for its own library at load. Should it
 * not, the expected callee is never entered and the call's end is unknown.
 */
static struct code_location resolve_import(const struct image *image, const struct module *importer,
					   uint64_t slot)
{
	struct code_location found = image_resolve_import(image, importer, slot);
	const char *name = symbol_table_import(&importer->symbols, slot);

	for (size_t i = 0; name && !found.module && i < image->modules.count; i++) {
		const struct module *module = image->modules.items[i];
		const struct symbol *symbol = symbol_table_export(&module->symbols, name);
		uint64_t own_slot =
			symbol && symbol->is_resolver
				? symbol_table_ifunc_slot(&module->symbols, symbol->address)
				: 0;

		if (own_slot)
			found = image_resolve_import(image, module, own_slot);
	}
	return found;
}

struct code_location tail_callee_locate(const struct image *image, struct module *module,
					const struct chosen_site *site)
{
	bool through_stub = site->tail_target && elf_file_is_stub(&module->file, site->tail_target);
	uint64_t slot = through_stub ? slot_of_stub(module, site->tail_target) : site->tail_slot;

	if (slot)
		return resolve_import(image, module, slot);
	return (struct code_location){ site->tail_target && !through_stub ? module : NULL,
				       site->tail_target };
}

/* A jump to brief code that is not traced is as good as a return, and saves probing that code. */
static void end_at_brief_callees(struct plan *plan, uint32_t first_site)
{
	for (uint32_t i = first_site; i < plan->sites.count; i++) {
		struct planned_site *site = &plan->sites.items[i];

		if (site->probe.callee == NO_FUNCTION)
			continue;

		const struct planned_function *callee = &plan->functions.items[site->probe.callee];
		/* A pointer that is not an import may be changed to point at anything. */
		bool may_change = site->probe.flags & SITE_COMPUTED_JUMP;

		if (callee->is_brief && !planned_function_is_traced(callee) &&
		    !callee->is_allocator && !may_change) {
			site->probe.if_taken = ACTION_EXIT;
			site->probe.callee = NO_FUNCTION;
		}
	}
}

/* Extends `marked` to all that the marked functions jump to, directly or not. */
static int mark_callees(const struct plan *plan, bool *marked)
{
	AUTO_VEC VEC(uint32_t) pending = { 0 };

	for (uint32_t i = 0; i < plan->functions.count; i++)
		if (marked[i])
			TRY(vec_push(&pending, i));
	while (pending.count) {
		const struct planned_function *function =
			&plan->functions.items[pending.items[--pending.count]];

		for (uint32_t i = 0; i < function->site_count; i++) {
			uint32_t callee = plan->sites.items[function->first_site + i].probe.callee;

			if (callee != NO_FUNCTION && !marked[callee]) {
				marked[callee] = true;
				TRY(vec_push(&pending, callee));
			}
		}
	}
	return 0;
}

/*
 * A function's end is seen only while its tail callees are probed. So they are probed if it is, and
 * kept from muting if it is.
 */
static int propagate_to_callees(struct plan *plan, uint32_t first_function)
{
	size_t count = plan->functions.count;
	AUTO_FREE bool *needed = calloc(count + 1, sizeof(bool));
	AUTO_FREE bool *kept = calloc(count + 1, sizeof(bool));

	if (!needed || !kept)
		return fail_memory();
	for (size_t i = 0; i < count; i++) {
		needed[i] = planned_function_is_traced(&plan->functions.items[i]) ||
			    plan->functions.items[i].is_allocator;
		kept[i] = plan->functions.items[i].is_kept;
	}
	TRY(mark_callees(plan, needed));
	TRY(mark_callees(plan, kept));
	for (size_t i = first_function; i < count; i++) {
		plan->functions.items[i].is_kept = kept[i];
		if (!needed[i])
			plan->functions.items[i].site_count = 0;
	}
	return 0;
}

int tail_callees_settle(struct planner *planner)
{
	end_at_brief_callees(planner->plan, planner->first_site);
	return propagate_to_callees(planner->plan, planner->first_function);
}
