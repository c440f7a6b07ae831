#include "record/clearing.h"

#include "base/clock.h"
#include "base/error.h"
#include "govern/governor.h"

/* Most children call exec at once, which rids them of breakpoints for free. */
#define EXEC_GRACE (2 * MILLISECOND)
/* The rest waits while new functions keep turning up, as it would slow their clearing. */
#define QUIET_TIME (30 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)
#define FUNCTIONS_IN_PART 256
/* For a target that forks all the time, rest this many times as long as clearing took. */
#define REST 3

void clearing_deinit(struct clearing *clearing)
{
	idmap_deinit(&clearing->cleared);
	code_mappings_deinit(&clearing->mappings);
	clearing->mapped_pid = 0;
}

static uint32_t function_in(const struct plan *plan, const struct module *module,
			    uint64_t file_offset)
{
	vec_for_each(segment, &module->file.segments) {
		uint64_t address = file_offset - segment->file_offset + segment->address;
		const struct unwind_range *range =
			file_offset - segment->file_offset < segment->size
				? eh_frame_find(&module->eh_frame, address)
				: NULL;

		if (range)
			return plan_find_function(plan, module, range->range.start);
	}
	return NO_FUNCTION;
}

static uint32_t function_at(struct clearing *clearing, const struct child_place *place)
{
	if (clearing->mapped_pid != (pid_t)place->pid) {
		code_mappings_deinit(&clearing->mappings);
		code_mappings_init(&clearing->mappings, (pid_t)place->pid);
		clearing->mapped_pid = (pid_t)place->pid;
	}
	vec_for_each(mapping, &clearing->mappings.list) {
		if (place->address < mapping->start || place->address >= mapping->end)
			continue;
		vec_for_each(module, &clearing->plan->image->modules)
			if ((*module)->device == mapping->device &&
			    (*module)->inode == mapping->inode && module_is_unchanged(*module))
				return function_in(clearing->plan, *module,
						   place->address - mapping->start +
							   mapping->file_offset);
	}
	return NO_FUNCTION;
}

static int find_new_functions(struct clearing *clearing, struct function_list *found)
{
	for (struct child_place place; programs_take_child_place(clearing->programs, &place);) {
		uint32_t function = function_at(clearing, &place);

		if (function != NO_FUNCTION &&
		    !idmap_find(&clearing->cleared, function, &(uint32_t){ 0 })) {
			TRY(idmap_add(&clearing->cleared, function, 0));
			TRY(vec_push(&found->list, function));
		}
	}
	return 0;
}

static int clear_what_is_hit(struct clearing *clearing)
{
	AUTO_VEC struct function_list found = { 0 };

	/* Finding source lines can hold this for long, and muting must not wait for that. */
	if (pthread_mutex_trylock(&clearing->plan->image->lock) != 0)
		return 0;

	int result = find_new_functions(clearing, &found);

	pthread_mutex_unlock(&clearing->plan->image->lock);
	if (result < 0 || !found.list.count)
		return result;
	clearing->last_find = clock_now();
	return fleet_clear_children(clearing->fleet, found.list.items, found.list.count);
}

static int clear_next_part(struct clearing *clearing)
{
	uint32_t functions[FUNCTIONS_IN_PART];

	for (uint32_t i = 0; i < FUNCTIONS_IN_PART; i++)
		functions[i] = clearing->next_function++;
	return fleet_clear_children(clearing->fleet, functions, FUNCTIONS_IN_PART);
}

/* A child that is forked during a round has the whole of the next. */
int clearing_step(struct clearing *clearing)
{
	uint64_t now = clock_now(), forked_at = programs_oldest_fork(clearing->programs);

	if (!forked_at && !clearing->next_function)
		clearing->began = 0;
	if (!clearing->began && (!forked_at || now < forked_at + EXEC_GRACE))
		return 0;
	if (!clearing->began) {
		clearing_deinit(clearing);
		clearing->began = clearing->last_find = now;
	}
	TRY(clear_what_is_hit(clearing));
	if (!clearing->next_function) {
		if (now < clearing->rest_until || (now < clearing->last_find + QUIET_TIME &&
						   now < clearing->began + LONGEST_WAIT))
			return 0;
		programs_forget_forks(clearing->programs);
		clearing->began = now;
	}
	TRY(clear_next_part(clearing));
	if (clearing->next_function >= clearing->plan->functions.count) {
		clearing->rest_until = clock_now() + REST * (clock_now() - clearing->began);
		clearing->began = clearing->next_function = 0;
	}
	return 0;
}
