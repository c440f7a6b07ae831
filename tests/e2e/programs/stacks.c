/* stacks NAME: leaves its calls by the ways that are not a return. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "traced.h"

#define STACK_SIZE 65536

static volatile int steps;
static pthread_barrier_t *between_turns;
static sigjmp_buf escape;
static ucontext_t scheduler, coroutines[2];
static void *saved[3];

/* Saves the stack pointer in `*from`, and carries on from `to`. */
void hand_switch(void **from, void *to);
#ifdef __aarch64__
__asm__(".pushsection .text; .type hand_switch, @function\n"
	"hand_switch: stp x19, x20, [sp, -96]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
	"stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
	"mov x2, sp; str x2, [x0]; mov sp, x1\n"
	"ldp x29, x30, [sp, 80]; ldp x27, x28, [sp, 64]; ldp x25, x26, [sp, 48]\n"
	"ldp x23, x24, [sp, 32]; ldp x21, x22, [sp, 16]; ldp x19, x20, [sp], 96; ret\n"
	".size hand_switch, . - hand_switch; .popsection");
/* In words: where a new stack has its return address, and what is saved below that. */
enum {
	RETURN_FROM_END = 1,
	SAVED_REGISTERS = 11
};
#else
__asm__(".pushsection .text; .type hand_switch, @function\n"
	"hand_switch: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
	"mov %rsp, (%rdi); mov %rsi, %rsp\n"
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
	".size hand_switch, . - hand_switch; .popsection");
enum {
	RETURN_FROM_END = 2,
	SAVED_REGISTERS = 6
};
#endif

static TRACED void t_step(void)
{
	steps++;
}

static TRACED void t_yield(int which, int by_hand)
{
	if (by_hand)
		hand_switch(&saved[which], saved[2]);
	else
		swapcontext(&coroutines[which], &scheduler);
	NOT_A_TAIL_CALL();
}

static TRACED void t_body(int which, int by_hand)
{
	t_step();
	t_yield(which, by_hand);
	t_step();
	NOT_A_TAIL_CALL();
}

static void hand_start(void)
{
	static int started;
	int which = started++;

	t_body(which, 1);
	hand_switch(&saved[which], saved[2]);
}

static TRACED void t_resume(int which, int by_hand)
{
	if (by_hand)
		hand_switch(&saved[2], saved[which]);
	else
		swapcontext(&scheduler, &coroutines[which]);
	t_step();
	NOT_A_TAIL_CALL();
}

/* One stack lies above the scheduler's frames and one below. */
static void run_coroutines(char *high, int by_hand)
{
	static _Alignas(16) char low[STACK_SIZE];

	for (volatile int i = 0; i < 2; i++) {
		void **top = (void **)((i ? high : low) + STACK_SIZE) - RETURN_FROM_END;

		*top = (void *)hand_start;
		saved[i] = top - SAVED_REGISTERS;
		if (by_hand)
			continue;
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack =
			(stack_t){ .ss_sp = i ? high : low, .ss_size = STACK_SIZE };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))t_body, 2, i, 0);
	}
	for (int turn = 0; turn < 4; turn++) {
		t_resume(turn % 2, by_hand);
		if (between_turns)
			pthread_barrier_wait(between_turns);
	}
}

/* Two processes whose coroutines have the same addresses, and take turns. */
static void run_twins(char *high)
{
	pthread_barrierattr_t shared;

	between_turns = mmap(NULL, sizeof(*between_turns), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(between_turns, &shared, 2);

	pid_t child = fork();

	puts("forked");
	fflush(stdout);
	if (read(STDIN_FILENO, &(char){ 0 }, 1) != 0)
		return;
	run_coroutines(high, 0);
	if (child)
		wait(NULL);
}

static TRACED void t_handler(int signal)
{
	t_step();
	if (signal == SIGUSR2)
		siglongjmp(escape, 1);
	NOT_A_TAIL_CALL();
}

static TRACED void t_interrupted(int signal)
{
	raise(signal);
	t_step();
	NOT_A_TAIL_CALL();
}

static void run_signals(char *high)
{
	struct sigaction action = { .sa_handler = t_handler, .sa_flags = SA_ONSTACK };

	sigaltstack(&(stack_t){ .ss_sp = high, .ss_size = STACK_SIZE }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	t_interrupted(SIGUSR1);
	if (!sigsetjmp(escape, 1))
		t_interrupted(SIGUSR2);
	t_step();
}

static TRACED void t_fail(void)
{
	siglongjmp(escape, 1);
}

static TRACED void untraced(void)
{
	usleep(300000);
	t_step();
	NOT_A_TAIL_CALL();
}

/* The call that was left and the next one have the same frame and the same return address. */
static void run_dispatch(void)
{
	static void (*const volatile handlers[])(void) = { t_fail, untraced };

	for (volatile int i = 0; i < 2; i++)
		if (!sigsetjmp(escape, 0))
			handlers[i]();
}

int main(int count, char **arguments)
{
	_Alignas(16) char high[STACK_SIZE];
	const char *name = arguments[count - 1];

	if (strcmp(name, "twins") == 0)
		run_twins(high);
	else if (strcmp(name, "signals") == 0)
		run_signals(high);
	else if (strcmp(name, "dispatch") == 0)
		run_dispatch();
	else
		run_coroutines(high, strcmp(name, "by-hand") == 0);
	printf("%d\n", steps);
	return 0;
}
