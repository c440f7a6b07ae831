/* All that the BPF programs know of x86-64. */
#pragma once

#include <asm/ptrace.h>
#include <stdbool.h>

#include "probe_site.h"

#ifdef __bpf__
/* The CPU's part of a task, for kernel_types.h. */
struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));
#endif

#define cpu_instruction_pointer(regs) ((regs)->rip)
#define cpu_stack_pointer(regs) ((regs)->rsp)
#define cpu_frame_pointer(regs) ((regs)->rbp)
#define cpu_first_argument(regs) ((regs)->rdi)
#define cpu_second_argument(regs) ((regs)->rsi)
#define cpu_third_argument(regs) ((regs)->rdx)
#define cpu_fourth_argument(regs) ((regs)->rcx)
#define cpu_fifth_argument(regs) ((regs)->r8)
#define cpu_sixth_argument(regs) ((regs)->r9)
#define cpu_result(regs) ((regs)->rax)
#define cpu_flags(regs) ((regs)->eflags)

/* The system call's number, which is negative in an interrupt or a fault. */
#define cpu_system_call(regs) (*(__s64 *)&(regs)->orig_rax)
#define cpu_widen_system_call(words)
#define cpu_system_call_argument_1(regs) ((regs)->rdi)
#define cpu_system_call_argument_2(regs) ((regs)->rsi)
#define cpu_system_call_argument_3(regs) ((regs)->rdx)
#define cpu_thread_pointer(task) ((task)->thread.fsbase)
#define cpu_is_kernel_address(address) ((__s64)(address) < 0)

/* From the thread pointer to the running goroutine, in a Go program with no C thread-locals. */
#define CPU_GOROUTINE_OFFSET (-8)
#define CPU_SAVED_REGISTERS_SIZE sizeof(struct pt_regs)
#define CPU_RETURN_ADDRESS_SIZE 8 /* what a call pushes */
#define CPU_BREAKPOINT 0xcc
#define CPU_BREAKPOINT_SIZE 1
#define CPU_SMALLEST_PAGE 4096U
#define CPU_BYTES_BELOW_STACK 0

/* The CPU keeps stores in order and loads in order, so only the compiler needs telling. */
#define cpu_order_memory() __asm__ volatile("" ::: "memory")

/*
 * Whether a thread that is in the kernel got there by a breakpoint. `code` is from one breakpoint's
 * length before its program counter to one after. Early in the trap the counter is still past the
 * breakpoint, but it is there too when the next instruction has a page fault.
 */
static inline __attribute__((always_inline)) bool cpu_is_in_breakpoint_trap(const __u8 *code,
									    bool has_faulted)
{
	return code[1] == CPU_BREAKPOINT || (code[0] == CPU_BREAKPOINT && !has_faulted);
}

/*
 * `condition` is the low four bits of a conditional jump's opcode: three choose a test and the
 * lowest negates it. Computed without branches, which keeps the verifier's work small.
 */
static inline __attribute__((always_inline)) bool cpu_condition_holds(__u8 condition, __u64 flags)
{
	__u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u64 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	__u64 tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return (tests >> (condition >> 1 & 7) ^ condition) & 1;
}
