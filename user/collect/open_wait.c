#include "collect/open_wait.h"

#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "arch/cpu.h"
#include "process/process.h"
#include "runtime/walks.h"

/* The value of a locked pthread mutex that has waiters. */
#define CONTENDED 2

/* glibc keeps the owner's id in the third word of a mutex. */
static bool find_mutex_holder(const struct thread_slot *slot, const struct stack_sample *sample,
			      struct track *holder)
{
	const uint8_t *arguments = native_cpu->system_call_arguments;
	uint32_t mutex[3];

	if (sample->registers[native_cpu->system_call_register] != SYS_futex ||
	    (sample->registers[arguments[1]] & FUTEX_CMD_MASK) != FUTEX_WAIT ||
	    (uint32_t)sample->registers[arguments[2]] != CONTENDED ||
	    process_read_memory((pid_t)slot->tid, sample->registers[arguments[0]], mutex,
				sizeof(mutex)) != sizeof(mutex) ||
	    mutex[0] != CONTENDED || !process_thread_is_live((pid_t)slot->pid, (pid_t)mutex[2]))
		return false;
	*holder = (struct track){ .pid = slot->pid, .tid = mutex[2] };
	return true;
}

/* The kernel lists each lock, and after it, behind an arrow, the processes that wait for it. */
static bool find_file_lock_holder(const struct thread_slot *slot, const struct stack_sample *sample,
				  struct track *holder)
{
	uint64_t number = sample->registers[native_cpu->system_call_register];
	AUTO_FCLOSE FILE *locks =
		number == SYS_flock || number == SYS_fcntl ? fopen("/proc/locks", "re") : NULL;
	char line[256], pid_text[16];
	long owner = 0;

	while (locks && fgets(line, sizeof(line), locks)) {
		const char *arrow = strstr(line, "->");

		if (sscanf(arrow ?: line, "%*s %*s %*s %*s %15s", pid_text) != 1)
			continue;

		long pid = strtol(pid_text, NULL, 10);

		if (!arrow) {
			owner = pid;
		} else if (pid == slot->pid) {
			*holder = (struct track){ .pid = (uint32_t)owner, .tid = (uint32_t)owner };
			/* The process that took the lock may have passed it on, and ended. */
			return owner > 0 && process_thread_is_live((pid_t)owner, (pid_t)owner);
		}
	}
	return false;
}

static void find_holder(const struct thread_slot *slot, const struct stack_sample *sample,
			struct track *holder)
{
	if (find_mutex_holder(slot, sample, holder) || find_file_lock_holder(slot, sample, holder))
		track_read_name(holder, "", true);
	else
		holder->tid = 0;
}

/* BPF may have had no time or no room for the whole stack. */
static void read_stack(const struct thread_slot *slot, struct stack_sample *sample)
{
	uint64_t stack_pointer =
		sample->registers[native_cpu->dwarf_registers[native_cpu->dwarf_stack_pointer]];

	if (sample->size && sample->size < SMALL_STACK)
		return;

	size_t size =
		process_read_memory((pid_t)slot->tid, stack_pointer - native_cpu->bytes_below_stack,
				    sample->bytes, LARGE_STACK);

	sample->size = MAX(sample->size, (uint32_t)(size - size % sizeof(uint64_t)));
	sample->runtime_size = 0;
}

static void read_interpreter_frames(const struct runtime *runtime, const struct thread_slot *slot,
				    struct stack_sample *sample)
{
	struct target_memory memory = memory_of_process((pid_t)slot->pid);
	struct runtime_stack *stack = sample_runtime_stack(sample);

	if (sample->runtime_size || !runtime || runtime->layout.kind != RUNTIME_PYTHON)
		return;
	walk_python_thread(&runtime->layout, &memory, sample->thread_pointer, stack);
	sample->runtime_size = stack->count ? runtime_stack_size(stack->count) : 0;
}

bool open_wait_read(const struct slot_memory *memory, const struct runtime_table *runtimes,
		    const struct thread_slot *slot, struct stack_sample *sample,
		    struct track *holder)
{
	uint32_t sequence;

	if (!slot_copy_wait(memory, slot, sample, &sequence))
		return false;
	read_stack(slot, sample);
	read_interpreter_frames(runtime_table_known(runtimes, sample->program), slot, sample);
	if (holder)
		find_holder(slot, sample, holder);
	return slot_is_still_waiting(slot, sequence);
}
