/* The language runtime of each program that is sampled: finds it, and tells BPF its layout. */
#pragma once

#include "kernel/programs.h"
#include "process/table.h"
#include "runtime/runtimes.h"
#include "trace/warnings.h"

struct runtime_table;

int runtime_table_create(struct programs *programs, struct process_table *processes,
			 struct warnings *warnings, struct runtime_table **table);
void runtime_table_destroy(struct runtime_table *table);

/* Looks at the program that the process runs now, so that its first samples have their frames. */
int runtime_table_admit(struct runtime_table *table, pid_t pid);
/* `*runtime` is NULL for a program that has none. It lasts until the next call. */
int runtime_table_find(struct runtime_table *table, pid_t pid, const struct stack_sample *sample,
		       const struct runtime **runtime);
/* The same, for a program that has been looked at. */
const struct runtime *runtime_table_known(const struct runtime_table *table, uint64_t program);
bool runtime_table_has_goroutines(const struct runtime_table *table);

struct target_memory memory_of_process(pid_t pid);
/* Forgets the programs that no longer run, and releases their files. */
int runtime_table_sweep(struct runtime_table *table);
