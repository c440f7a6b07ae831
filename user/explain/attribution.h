/* Says why an occurrence took its time and where, and adds it to the incidents. */
#pragma once

#include "explain/occurrences.h"

/* `unclaimed` and `spent` are the part of its time that no earlier occurrence accounts for. */
int attribute_occurrence(struct occurrence_finder *finder, const struct track *track,
			 const struct candidate *candidate, uint64_t unclaimed,
			 const struct time_spent *spent);

/* Beside one other busy thread on its CPU, a thread waits for only half of its time. */
static inline bool is_delayed(uint64_t runnable, uint64_t whole)
{
	return runnable >= whole / 5 * 2;
}
