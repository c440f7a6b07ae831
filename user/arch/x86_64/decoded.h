/* An instruction as Zydis describes it, for the files of this folder. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/x86_64/operations.h"

struct decoded {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_decode_bytes(const uint8_t *bytes, size_t available, struct decoded *decoded);
/* The register's word in struct pt_regs. NO_REGISTER for any but the 64-bit general ones. */
uint8_t x86_saved_register(ZydisRegister which);
/* What the kernel does with a uprobe on the instruction. */
enum probing x86_probing_of(const ZydisDecodedInstruction *head, const uint8_t *bytes,
			    enum flow flow);

/* rax for eax, ax or al. */
static inline ZydisRegister full_register(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}
