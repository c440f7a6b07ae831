/* All that the BPF programs know of arm64. */
#pragma once

#include <stdbool.h>

#include "probe_site.h"

#ifdef __bpf__
/* The CPU's part of a task, for kernel_types.h. */
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
} __attribute__((preserve_access_index));
#endif

/* The start of the kernel's. Up to `pstate` it is the struct user_pt_regs that a probe is given. */
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
	__u32 unused;
};

#define cpu_instruction_pointer(saved) ((saved)->pc)
#define cpu_stack_pointer(saved) ((saved)->sp)
#define cpu_frame_pointer(saved) ((saved)->regs[29])
#define cpu_link_register(saved) ((saved)->regs[30])
#define cpu_first_argument(saved) ((saved)->regs[0])
#define cpu_second_argument(saved) ((saved)->regs[1])
#define cpu_third_argument(saved) ((saved)->regs[2])
#define cpu_fourth_argument(saved) ((saved)->regs[3])
#define cpu_fifth_argument(saved) ((saved)->regs[4])
#define cpu_sixth_argument(saved) ((saved)->regs[5])
#define cpu_result(saved) ((saved)->regs[0])
#define cpu_flags(saved) ((saved)->pstate)
/* Go code keeps the running goroutine here. */
#define cpu_goroutine_register(saved) ((saved)->regs[28])

/* The system call's number, which is negative in an interrupt or a fault. */
#define cpu_system_call(saved) ((saved)->syscallno)
/* Makes it a whole word in a copy of the registers. */
#define cpu_widen_system_call(words) ((words)[35] = (__u64)(__s64)(__s32)(words)[35])
#define cpu_system_call_argument_1(saved) ((saved)->orig_x0)
#define cpu_system_call_argument_2(saved) ((saved)->regs[1])
#define cpu_system_call_argument_3(saved) ((saved)->regs[2])
#define cpu_thread_pointer(task) ((task)->thread.uw.tp_value)
#define cpu_is_kernel_address(address) ((__s64)(address) < 0)

#define CPU_GOROUTINE_OFFSET 0 /* not used */
#define CPU_SAVED_REGISTERS_SIZE sizeof(struct pt_regs)
#define CPU_RETURN_ADDRESS_SIZE 0 /* what a call pushes */
#define CPU_BREAKPOINT 0xd42000a0U
#define CPU_BREAKPOINT_SIZE 4
#define CPU_SMALLEST_PAGE 4096U
#define CPU_BYTES_BELOW_STACK 16 /* that a sample copies, as Go keeps a frame pointer there */

/*
 * Orders all earlier accesses before all later ones. BPF has no fence, and no acquire or release
 * before Linux 6.15, but its exchange is fully ordered: the JIT emits swpal, or exclusives and a
 * dmb. What is exchanged does not matter, so it is a word that no other CPU has.
 */
#define cpu_order_memory()                                                                         \
	do {                                                                                       \
		__u64 fence = 0;                                                                   \
		__asm__ volatile("" : : "r"(&fence) : "memory");                                   \
		__asm__ volatile("" : : "r"(__sync_lock_test_and_set(&fence, 0)) : "memory");      \
	} while (0)

/*
 * Whether a thread that is in the kernel got there by a breakpoint. `code` is from one breakpoint's
 * length before its program counter to one after. The trap leaves the counter at the breakpoint.
 */
static inline __attribute__((always_inline)) bool cpu_is_in_breakpoint_trap(const __u8 *code,
									    bool has_faulted)
{
	__u32 word;

	(void)has_faulted;
	__builtin_memcpy(&word, code + CPU_BREAKPOINT_SIZE, sizeof(word));
	return word == CPU_BREAKPOINT;
}

/*
 * `condition` is the low four bits of b.cond: three choose a test and the lowest negates it.
 * Computed without branches, which keeps the verifier's work small.
 */
static inline __attribute__((always_inline)) bool cpu_condition_holds(__u8 condition, __u64 flags)
{
	__u64 negative = flags >> 31 & 1, zero = flags >> 30 & 1, carry = flags >> 29 & 1;
	__u64 overflow = flags >> 28 & 1, not_less = negative ^ overflow ^ 1;
	__u64 tests = zero | carry << 1 | negative << 2 | overflow << 3 | (carry & ~zero) << 4 |
		      not_less << 5 | (not_less & ~zero) << 6;

	return (tests >> (condition >> 1 & 7) ^ condition) & 1;
}
