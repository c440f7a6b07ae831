/* Rewrites one of its functions and has the loader relocate another, then waits for a line. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

int t_rewritten(void), t_neighbour(void);
void *t_relocated(void);

__asm__(".pushsection .text; .balign 64\n"
	".type t_rewritten, @function\n"
	"t_rewritten: push %rbx; mov $1, %eax; pop %rbx; ret\n"
	".size t_rewritten, . - t_rewritten\n"
	".type t_neighbour, @function\n"
	"t_neighbour: push %rbx; mov $3, %eax; pop %rbx; ret\n"
	".size t_neighbour, . - t_neighbour\n"
	".type t_relocated, @function\n"
	"t_relocated: movabs $t_neighbour, %rax; ret\n"
	".size t_relocated, . - t_relocated; .popsection");

int main(void)
{
	static const uint8_t return_two[] = { 0xb8, 2, 0, 0, 0, 0xc3 };
	uint8_t *code = (uint8_t *)t_rewritten, *page = code - (uintptr_t)code % 4096;

	if (mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) < 0)
		return 1;
	memcpy(code, return_two, sizeof(return_two));
	mprotect(page, 4096, PROT_READ | PROT_EXEC);
	puts("ready");
	fflush(stdout);
	getchar();
	printf("%d %d %d\n", t_rewritten(), t_neighbour(), t_relocated() == (void *)t_neighbour);
	return 0;
}
