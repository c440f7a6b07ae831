/* What works only on a machine with this CPU. */
#include "arch/x86_64/operations.h"

__asm__(".pushsection .text\n"
	".globl x86_calibrate_emulated, x86_calibrate_stepped, x86_calibrate_return\n"
	"x86_calibrate_emulated: push %rbx; pop %rbx; ret\n"
	"x86_calibrate_stepped: mov %rdi, %rax; ret\n"
	"x86_calibrate_return: push %rbx; pop %rbx; ret\n"
	".popsection");
