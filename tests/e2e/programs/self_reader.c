/* Reads its own code as it starts, in the way that a macro chooses, and then runs that code. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "traced.h"

#define PAGE 4096UL
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

#if defined(boringssl)
#define FIRST "prefix_BORINGSSL_bcm_text_start:"
#define LAST "prefix_BORINGSSL_bcm_text_end:"
#elif defined(wolfcrypt)
#define FIRST ".type wolfCrypt_FIPS_first, @function; wolfCrypt_FIPS_first:"
#define LAST ".type wolfCrypt_FIPS_last, @function; wolfCrypt_FIPS_last:"
#else
#define FIRST ""
#define LAST ""
#endif

#ifdef __aarch64__
#define RETURN_42 "str x19, [sp, -16]!; mov w0, 42; ldr x19, [sp], 16; ret"
#define RETURN 0xd65f03c0
#define BREAKPOINT 0xd42000a0
typedef uint32_t code_unit;
#else
#define RETURN_42 "push %rbx; mov $42, %eax; pop %rbx; ret"
#define RETURN 0xc3
#define BREAKPOINT 0xcc
typedef uint8_t code_unit;
#endif

/* It has a page to itself. */
int t_inside(void);
__asm__(".pushsection inside, \"ax\"\n.balign 4096\n" FIRST "\n"
	".globl t_inside; .type t_inside, @function\n"
	"t_inside: " RETURN_42 "\n"
	".size t_inside, . - t_inside\n" LAST "\n.balign 4096\n.popsection");

TRACED static int t_outside(void)
{
	return t_inside() + 1;
}

static inline __attribute__((always_inline)) void *copy_of(const void *code)
{
	return memcpy(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, PRIVATE, -1, 0), code, PAGE);
}

#if defined(moves) || defined(moves_fixed_address) || defined(moves_by_got)
TRACED static void prepare(void)
{
	void *copy = copy_of(t_inside);

	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, t_inside);
}
#elif defined(maps_over)
TRACED static void prepare(void)
{
	void *page = (void *)(((uintptr_t)t_inside + 100) & -PAGE), *copy = copy_of(page);

	memcpy(mmap(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, PRIVATE | MAP_FIXED, -1, 0),
	       copy, PAGE);
}
#elif defined(looks_up)
TRACED static void prepare(void)
{
	static void *volatile found = t_inside;
	void *copy = copy_of(found);

	madvise(copy, PAGE, MADV_HUGEPAGE);
	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, found);
}
#elif defined(generates)
/* As a JIT compiler does, which leaves its own code alone. */
TRACED static void prepare(void)
{
	static const code_unit returns[PAGE] = { RETURN };
	void *room = mmap(NULL, PAGE, PROT_NONE, PRIVATE, -1, 0), *code = copy_of(returns);

	mprotect(code, PAGE, PROT_READ | PROT_EXEC);
	((void (*)(void))mremap(code, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, room))();
}
#else
TRACED static void prepare(void)
{
	if (memmem(t_inside, 8 * sizeof(code_unit), &(code_unit){ BREAKPOINT }, sizeof(code_unit)))
		abort();
}
#endif

int main(int count, char **arguments)
{
	prepare();
	if (count > 1) {
		puts(arguments[1]);
		fflush(stdout);
		getchar();
	}
	printf("%d\n", t_outside());
	return 0;
}
