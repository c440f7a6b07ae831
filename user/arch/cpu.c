#include "arch/cpu.h"

#include <string.h>

/* The Makefile builds only the folder of the CPU that it compiles for. */
const struct cpu *cpu_for_machine(uint16_t machine)
{
	return machine == native_cpu->elf_machine ? native_cpu : NULL;
}

bool cpu_is_breakpoint(const struct cpu *cpu, const uint8_t *bytes, size_t available)
{
	return available >= cpu->breakpoint_size &&
	       memcmp(bytes, cpu->breakpoint, cpu->breakpoint_size) == 0;
}

bool cpu_is_breakpoint_byte(const struct cpu *cpu, uint64_t address, uint8_t byte)
{
	return byte == cpu->breakpoint[address % cpu->breakpoint_size];
}
