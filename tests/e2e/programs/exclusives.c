/* arm64 code that a breakpoint in the wrong place would hang or corrupt. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define CALLS 200
#define LIMIT 300

/*
 * Adds one unless the limit is reached, and says whether it did. A trap between the load and the
 * store would make the store fail for ever. The first instruction that the kernel simulates is the
 * branch between them, which is where an entry probe would like to be.
 */
int t_add_below(long *counter, long limit);
__asm__(".pushsection .text; .type t_add_below, @function\n"
	"t_add_below: mov x4, x0; ldaxr x2, [x4]; cmp x2, x1; b.ge 1f\n"
	"add x2, x2, 1; stlxr w3, x2, [x4]; cbnz w3, t_add_below\n"
	"mov w0, 1; ret\n"
	"1: mov w0, 0; ret\n"
	".size t_add_below, . - t_add_below; .popsection");

/* Its constants read as a return and a branch, and one comes right after a call. */
unsigned long t_pool(int which);
__asm__(".pushsection .text; .balign 8; .type t_pool, @function\n"
	"t_pool: cbz w0, 2f; ldr x0, 1f; ret; nop\n"
	"1: .quad 0x14000400d65f03c0\n"
	"2: ldr w0, 3f; cbz w0, 4f; ret\n"
	"4: bl abort\n"
	"3: .long 0xd65f03c0\n"
	".size t_pool, . - t_pool; .popsection");

static long counter;

static void *add(void *added)
{
	for (int i = 0; i < CALLS; i++)
		*(int *)added += t_add_below(&counter, LIMIT);
	return NULL;
}

int main(void)
{
	int added[2] = { 0 };
	pthread_t other;

	alarm(60);
	pthread_create(&other, NULL, add, &added[0]);
	add(&added[1]);
	pthread_join(other, NULL);
	printf("%ld %d\n", counter, added[0] + added[1]);
	for (int i = 0; i < 3; i++)
		printf("%lx\n", t_pool(i));
	return 0;
}
