#include "probes/inherited_probes.h"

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

void inherited_probes_deinit(struct inherited_probes *inherited)
{
	idmap_deinit(&inherited->cleared);
	code_mappings_deinit(&inherited->mappings);
	inherited->mapped_pid = 0;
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

static uint32_t function_at(struct inherited_probes *inherited, const struct child_place *place)
{
	if (inherited->mapped_pid != (pid_t)place->pid) {
		code_mappings_deinit(&inherited->mappings);
		code_mappings_init(&inherited->mappings, (pid_t)place->pid);
		inherited->mapped_pid = (pid_t)place->pid;
	}
	vec_for_each(mapping, &inherited->mappings.list) {
		if (place->address < mapping->start || place->address >= mapping->end)
			continue;
		vec_for_each(file, &inherited->plan->files)
			if (file->module->device == mapping->device &&
			    file->module->inode == mapping->inode &&
			    module_is_unchanged(file->module))
				return function_in(inherited->plan, file->module,
						   place->address - mapping->start +
							   mapping->file_offset);
	}
	return NO_FUNCTION;
}

static int find_new_functions(struct inherited_probes *inherited, struct function_list *found)
{
	for (struct child_place place; programs_take_child_place(inherited->programs, &place);) {
		uint32_t function = function_at(inherited, &place);

		if (function != NO_FUNCTION &&
		    !idmap_find(&inherited->cleared, function, &(uint32_t){ 0 })) {
			TRY(idmap_add(&inherited->cleared, function, 0));
			TRY(vec_push(&found->list, function));
		}
	}
	return 0;
}

static int clear_what_is_hit(struct inherited_probes *inherited)
{
	AUTO_VEC struct function_list found = { 0 };

	/* Writing a snapshot can hold this for long, and muting must not wait for that. */
	if (pthread_mutex_trylock(&inherited->plan->lock) != 0)
		return 0;

	int result = find_new_functions(inherited, &found);

	pthread_mutex_unlock(&inherited->plan->lock);
	if (result < 0 || !found.list.count)
		return result;
	inherited->last_find = clock_now();
	return probe_set_clear_children(inherited->set, found.list.items, found.list.count);
}

static int clear_next_part(struct inherited_probes *inherited)
{
	uint32_t functions[FUNCTIONS_IN_PART];

	for (uint32_t i = 0; i < FUNCTIONS_IN_PART; i++)
		functions[i] = inherited->next_function++;
	return probe_set_clear_children(inherited->set, functions, FUNCTIONS_IN_PART);
}

/* A child that is forked during a round has the whole of the next. */
int inherited_probes_step(struct inherited_probes *inherited)
{
	uint64_t now = clock_now(), forked_at = programs_oldest_fork(inherited->programs);

	if (!forked_at && !inherited->next_function)
		inherited->began = 0;
	if (!inherited->began && (!forked_at || now < forked_at + EXEC_GRACE))
		return 0;
	if (!inherited->began) {
		inherited_probes_deinit(inherited);
		inherited->began = inherited->last_find = now;
	}
	TRY(clear_what_is_hit(inherited));
	if (!inherited->next_function) {
		if (now < inherited->rest_until || (now < inherited->last_find + QUIET_TIME &&
						    now < inherited->began + LONGEST_WAIT))
			return 0;
		programs_forget_forks(inherited->programs);
		inherited->began = now;
	}
	TRY(clear_next_part(inherited));
	if (inherited->next_function >= inherited->plan->functions.count) {
		inherited->rest_until = clock_now() + REST * (clock_now() - inherited->began);
		inherited->began = inherited->next_function = 0;
	}
	return 0;
}
