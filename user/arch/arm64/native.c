/* What works only on a machine with this CPU. */
#include "arch/arm64/operations.h"

#ifdef __aarch64__
#include <elf.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define GUARDED_CONTROL_STACK (1UL << 32) /* HWCAP_GCS, which older headers lack */

static void transfer_registers(int request, pid_t thread, struct user_regs_struct *registers)
{
	ptrace(request, thread, NT_PRSTATUS, &(struct iovec){ registers, sizeof(*registers) });
}

uint64_t a64_get_program_counter(pid_t thread)
{
	struct user_regs_struct registers = { 0 };

	transfer_registers(PTRACE_GETREGSET, thread, &registers);
	return registers.pc;
}

void a64_set_program_counter(pid_t thread, uint64_t address)
{
	struct user_regs_struct registers = { 0 };

	transfer_registers(PTRACE_GETREGSET, thread, &registers);
	if (!registers.pc)
		return;
	registers.pc = address;
	transfer_registers(PTRACE_SETREGSET, thread, &registers);
}

bool a64_has_shadow_stacks(void)
{
	return getauxval(AT_HWCAP) & GUARDED_CONTROL_STACK;
}

/* The kernel simulates a probed adr, and steps a mov. */
__asm__(".pushsection .text\n"
	".balign 4\n"
	".globl a64_calibrate_emulated, a64_calibrate_stepped, a64_calibrate_return\n"
	"a64_calibrate_emulated: adr x0, .; ret\n"
	"a64_calibrate_stepped: mov x0, x1; ret\n"
	"a64_calibrate_return: adr x0, .; ret\n"
	".popsection");
#endif
