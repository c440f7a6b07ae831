/* What works only on a machine with this CPU. */
#include "arch/x86_64/operations.h"

#ifdef __x86_64__
#include <string.h>
#include <sys/ptrace.h>

#include "base/procfs.h"

uint64_t x86_get_program_counter(pid_t thread)
{
	return (uint64_t)ptrace(PTRACE_PEEKUSER, thread, offsetof(struct x86_registers, rip), 0);
}

void x86_set_program_counter(pid_t thread, uint64_t address)
{
	ptrace(PTRACE_POKEUSER, thread, offsetof(struct x86_registers, rip), address);
}

/* The kernel lists this flag only if both it and the CPU support CET for user space. */
bool x86_has_shadow_stacks(void)
{
	char flags[8192];

	return procfs_field("/proc/cpuinfo", "flags", flags, sizeof(flags)) == 0 &&
	       strstr(flags, "user_shstk");
}

/* The kernel emulates a probed push, and steps a mov. */
__asm__(".pushsection .text\n"
	".globl x86_calibrate_emulated, x86_calibrate_stepped, x86_calibrate_return\n"
	"x86_calibrate_emulated: push %rbx; pop %rbx; ret\n"
	"x86_calibrate_stepped: mov %rdi, %rax; ret\n"
	"x86_calibrate_return: push %rbx; pop %rbx; ret\n"
	".popsection");
#endif
