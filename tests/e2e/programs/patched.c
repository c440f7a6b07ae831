/* Rewrites one of its functions and has the loader relocate another, then waits for a line. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int t_rewritten(void), t_neighbour(void);
void *t_relocated(void);

#ifdef __aarch64__
#define RETURN(value) "str x19, [sp, -16]!; mov w0, " #value "; ldr x19, [sp], 16; ret\n"
#define RETURN_NEIGHBOUR "ldr x0, 1f; ret; 1: .quad t_neighbour\n"
static const uint32_t return_two[] = { 0x52800040, 0xd65f03c0 };
#else
#define RETURN(value) "push %rbx; mov $" #value ", %eax; pop %rbx; ret\n"
#define RETURN_NEIGHBOUR "movabs $t_neighbour, %rax; ret\n"
static const uint8_t return_two[] = { 0xb8, 2, 0, 0, 0, 0xc3 };
#endif
#define RETURN_ONE RETURN(1)
#define RETURN_THREE RETURN(3)

/* Global, since arm64's linker gives all local symbols of a section one entry in the GOT. */
__asm__(".pushsection .text; .balign 64; .globl t_rewritten, t_neighbour\n"
	".type t_rewritten, @function\n"
	"t_rewritten: " RETURN_ONE ".size t_rewritten, . - t_rewritten\n"
	".type t_neighbour, @function\n"
	"t_neighbour: " RETURN_THREE ".size t_neighbour, . - t_neighbour\n"
	".type t_relocated, @function\n"
	"t_relocated: " RETURN_NEIGHBOUR ".size t_relocated, . - t_relocated; .popsection");

int main(void)
{
	uint8_t *code = (uint8_t *)t_rewritten, *page = code - (uintptr_t)code % 4096;

	if (mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
		return 1;
	memcpy(code, return_two, sizeof(return_two));
	__builtin___clear_cache((char *)code, (char *)code + sizeof(return_two));
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
	puts("ready");
	fflush(stdout);
	getchar();
	printf("%d %d %d\n", t_rewritten(), t_neighbour(), t_relocated() == (void *)t_neighbour);
	return 0;
}
