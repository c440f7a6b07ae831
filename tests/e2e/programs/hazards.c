/* hazards NAME...: does things that tracers are known to break, each on a thread of that name. */
#include <dlfcn.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "traced.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ASSEMBLY(name, code)                                                                       \
	__asm__(".pushsection .text; .type " #name ", @function\n" #name ": " code "\n"            \
		".size " #name ", . - " #name "; .popsection")

static volatile int steps, is_cancellable;

static TRACED void t_step(void)
{
	steps++;
}

static TRACED void t_clean_up(void *name)
{
	printf("cleaned up %s\n", (char *)name);
	NOT_A_TAIL_CALL();
}

static TRACED void t_block(void)
{
	for (is_cancellable = 1; is_cancellable;)
		pause();
}

static TRACED void t_spin(void)
{
	for (is_cancellable = 1; is_cancellable;)
		continue;
}

static TRACED void t_guarded(void (*wait)(void))
{
	pthread_cleanup_push(t_clean_up, "inside");
	wait();
	pthread_cleanup_pop(0);
}

static void *victim(void *wait)
{
	if (wait == t_spin)
		/* NOLINTNEXTLINE(bugprone-*,cert-pos47-c,concurrency-*): it is what is tested */
		pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	pthread_cleanup_push(t_clean_up, "outside");
	t_guarded(wait);
	pthread_cleanup_pop(0);
	return NULL;
}

static void cancel(void (*wait)(void))
{
	pthread_t thread;
	void *result;

	is_cancellable = 0;
	pthread_create(&thread, NULL, victim, wait);
	while (!is_cancellable)
		usleep(1000);
	pthread_cancel(thread);
	pthread_join(thread, &result);
	printf("cancelled: %d\n", result == PTHREAD_CANCELED);
}

static void deferred(void)
{
	cancel(t_block);
}

static void asynchronous(void)
{
	cancel(t_spin);
}

/* The child returns from vfork() first, on the parent's stack. */
static TRACED int t_spawn(void)
{
	int status;
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.*) */

	if (child == 0)
		_exit(5);
	waitpid(child, &status, 0);
	t_step();
	return WEXITSTATUS(status);
}

static void spawn(void)
{
	printf("child: %d\n", t_spawn());
	t_step();
}

/* A setjmp of our own, so that the function that returns twice is a traced one. */
__attribute__((returns_twice)) int t_mark(void **place);
__attribute__((noreturn)) void go_back(void **place);
#ifdef __aarch64__
ASSEMBLY(t_mark, "mov x1, sp; stp x30, x1, [x0]; mov w0, 0; ret");
ASSEMBLY(go_back, "ldp x2, x1, [x0]; mov sp, x1; mov w0, 1; br x2");
#else
ASSEMBLY(t_mark, "mov (%rsp), %rax; mov %rax, (%rdi); lea 8(%rsp), %rax; mov %rax, 8(%rdi)\n"
		 "xor %eax, %eax; ret");
ASSEMBLY(go_back, "mov $1, %eax; mov 8(%rdi), %rsp; jmp *(%rdi)");
#endif

static TRACED void t_twice(void)
{
	static void *place[2];
	static ucontext_t context;
	static volatile int passes;

	if (!t_mark(place))
		go_back(place);
	getcontext(&context);
	t_step();
	if (++passes == 1)
		setcontext(&context);
	printf("passes: %d\n", passes);
	NOT_A_TAIL_CALL();
}

static void print_place(void *address)
{
	Dl_info found = { 0 };

	dladdr(address, &found);
	printf("%#tx\n", (char *)address - (char *)found.dli_fbase);
}

static TRACED void *t_caller(void)
{
	return __builtin_return_address(0);
}

/* dlsym() goes by its return address, which here is that of this function. */
static TRACED void *t_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

static TRACED void t_look_back(void)
{
	void *frames[16];

	for (int i = 0, count = backtrace(frames, COUNT(frames)); i < count; i++)
		print_place(frames[i]);
	print_place(t_caller());
	print_place(t_next("getppid"));
	NOT_A_TAIL_CALL();
}

#ifdef __x86_64__
/* The kernel would take these first instructions for jumps. */
int t_vmovd(float), t_vzeroupper(void);
ASSEMBLY(t_vmovd, "vmovd %xmm0, %eax; ret");
ASSEMBLY(t_vzeroupper, "vzeroupper; mov $42, %eax; ret");

static void avx(void)
{
	printf("%x\n", t_vmovd(1.5F));
	printf("%d\n", t_vzeroupper());
}
#endif

/* The data looks like returns and pushes, which are what gets probed. */
unsigned t_jumps_over(void), t_reads_itself(void);
extern const unsigned jumped_over;
#ifdef __aarch64__
ASSEMBLY(t_jumps_over,
	 ".globl jumped_over; b 1f; jumped_over: .long 0xd65f03c0; 1: mov w0, 7; ret");
ASSEMBLY(t_reads_itself, "ldr w0, 1f; ret; 1: .long 0xd65f03c0");
#else
ASSEMBLY(t_jumps_over, "jmp 1f; jumped_over: .long 0xc353c353; 1: mov $7, %eax; ret");
ASSEMBLY(t_reads_itself, "mov 1f(%rip), %eax; ret; 1: .long 0xc355c355");
#endif

static void data(void)
{
	printf("%x %x %x\n", t_jumps_over(), t_reads_itself(), jumped_over);
}

static TRACED int t_picked(int value)
{
	t_step();
	return value + 1;
}

static __attribute__((used)) int (*pick(void))(int)
{
	return t_picked;
}

int t_indirect(int value) __attribute__((ifunc("pick")));

static TRACED int t_into_ifunc(int value)
{
	return t_indirect(value);
}

static TRACED size_t t_length(const char *text)
{
	return strlen(text);
}

static TRACED void *t_copy(void *to, const void *from, size_t size)
{
	return memcpy(to, from, size);
}

/* The first pass goes through the loader, which binds the C library's ifuncs only then. */
static void ifuncs(void)
{
	char copy[8];

	printf("%d\n", t_into_ifunc(1));
	for (int pass = 0; pass < 2; pass++)
		printf("%zu\n", t_length(t_copy(copy, "seven..", sizeof(copy))));
}

/* It lasts, so this goes last. A return probe is a system call on some kernels. */
static void filtered(void)
{
#define ALLOW(call)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                     \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write),
				       ALLOW(exit_group),
				       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS) };

	puts("filtering");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ COUNT(rules), rules }) < 0)
		_exit(1);
	t_step();
	printf("%d\n", t_picked(1));
	fflush(stdout);
	_exit(3);
}

/* Keeps functions hot until its input ends, and checks what they return. */
static void busy(void)
{
	long wrong = 0;

	puts("ready");
	fflush(stdout);
	while (poll(&(struct pollfd){ .events = POLLIN }, 1, 1) == 0)
		for (int i = 0; i < 200; i++)
			wrong += t_into_ifunc(i) != i + 1 || t_length("four") != 4;
	printf("%ld wrong\n", wrong);
}

static const struct hazard {
	const char *name;
	void (*run)(void);
} hazards[] = {
	{ "deferred", deferred },
	{ "asynchronous", asynchronous },
	{ "vfork", spawn },
	{ "twice", t_twice },
	{ "backtrace", t_look_back },
#ifdef __x86_64__
	{ "avx", avx },
#endif
	{ "data", data },
	{ "ifuncs", ifuncs },
	{ "seccomp", filtered },
	{ "busy", busy },
};

static void *run(void *argument)
{
	const struct hazard *hazard = argument;

	prctl(PR_SET_NAME, hazard->name);
	hazard->run();
	return NULL;
}

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++) {
		for (const struct hazard *each = hazards; each < hazards + COUNT(hazards); each++) {
			pthread_t thread;

			if (strcmp(arguments[i], each->name) == 0 &&
			    pthread_create(&thread, NULL, run, (void *)each) == 0)
				pthread_join(thread, NULL);
		}
	}
	return 0;
}
