/* Waits in clone() for a child, in code that has no unwind entry, as glibc's has none there. */
#include <linux/sched.h>
#include <signal.h>
#include <unistd.h>

#include "traced.h"

long bare_clone(long flags, void *stack);

#ifdef __aarch64__
__asm__(".pushsection .text\n"
	"bare_clone:\n"
	"	mov x8, 220\n"
	"	svc 0\n"
	"	ret\n"
	".popsection");
#else
__asm__(".pushsection .text\n"
	"bare_clone:\n"
	"	mov $56, %eax\n"
	"	syscall\n"
	"	ret\n"
	".popsection");
#endif

static TRACED void start_child(void)
{
	if (bare_clone(CLONE_VFORK | SIGCHLD, NULL) == 0) {
		usleep(30000);
		_exit(0);
	}
}

int main(void)
{
	start_child();
	return 0;
}
