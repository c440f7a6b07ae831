/* Carries microseconds of 32 bits past their wrap, which comes every 71 minutes. */
#pragma once

#include "trace/catalog.h"

struct thread_times {
	uint64_t time, cpu;
};

struct short_times {
	bool may_wrap, has_wrapped;
	bool is_shared;	  /* between threads, as the wall clock is */
	uint64_t elapsed; /* or 0 if the file does not say */
	uint64_t latest;
	VEC(struct thread_times) threads;
};

void short_times_init(struct short_times *times, const struct trace_catalog *catalog);
void short_times_deinit(struct short_times *times);
/* Before the file is read again. */
void short_times_rewind(struct short_times *times);
/* Gives a record's times their high bits. */
int short_times_carry(struct short_times *times, uint32_t thread, struct thread_times *record);
