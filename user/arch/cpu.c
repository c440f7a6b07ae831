#include "arch/cpu.h"

/* The Makefile builds only the folder of the CPU that it compiles for. */
const struct cpu *cpu_for_machine(uint16_t machine)
{
	return machine == native_cpu->elf_machine ? native_cpu : NULL;
}
