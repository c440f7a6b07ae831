#include "arch/cpu.h"

#include <string.h>

#ifdef __aarch64__
const struct cpu *const native_cpu = &cpu_arm64;
#else
const struct cpu *const native_cpu = &cpu_x86_64;
#endif

const struct cpu *cpu_for_machine(uint16_t machine)
{
	if (machine == cpu_x86_64.elf_machine)
		return &cpu_x86_64;
	return machine == cpu_arm64.elf_machine ? &cpu_arm64 : NULL;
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
