/*
 * Times calls of empty functions. For each line "FUNCTION THREADS CALLS" of its input, it prints
 * the CPU time of a call in nanoseconds. With --floor it first puts two probes with an empty
 * program on begins_push, which is the least that tracing it can cost.
 */
#include <bpf/bpf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ATTACH_TYPE_UPROBE_MULTI 48
#define MAX_THREADS 2

void begins_push(void), begins_endbr64(void), begins_mov(void), begins_test(void);
extern const char begins_push_exit[], file_start[] __asm__("__executable_start");

static const struct {
	const char *name;
	void (*function)(void);
} shapes[] = { { "begins_push", begins_push },
	       { "begins_endbr64", begins_endbr64 },
	       { "begins_mov", begins_mov },
	       { "begins_test", begins_test } };

static struct {
	pthread_barrier_t barrier;
	void (*function)(void);
	long threads, calls;
	double ns[MAX_THREADS];
} batch;

static void give_up(const char *what)
{
	perror(what);
	exit(1);
}

static void attach_floor(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
	int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", return_zero, 2, &options);
	uint64_t offsets[] = { (uintptr_t)begins_push - (uintptr_t)file_start,
			       (uintptr_t)begins_push_exit - (uintptr_t)file_start };
	struct {
		uint32_t program, target, type, link_flags;
		uint64_t path, offsets, counters, cookies;
		uint32_t count, flags, pid, unused;
	} link = { .program = (uint32_t)program,
		   .type = ATTACH_TYPE_UPROBE_MULTI,
		   .path = (uintptr_t) "/proc/self/exe",
		   .offsets = (uintptr_t)offsets,
		   .count = 2,
		   .pid = (uint32_t)getpid() };

	if (program < 0 || syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link)) < 0)
		give_up("the floor needs root and uprobe_multi links");
}

static double cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void take_part(long thread)
{
	pthread_barrier_wait(&batch.barrier);

	void (*function)(void) = batch.function;
	double start = cpu_ns();

	for (long left = thread < batch.threads ? batch.calls : 0; left > 0; left--)
		function();
	batch.ns[thread] = thread < batch.threads ? cpu_ns() - start : 0;
	pthread_barrier_wait(&batch.barrier);
}

static void *help(void *unused)
{
	for (;;)
		take_part(1);
	return unused;
}

static void read_request(char *line)
{
	const char *name = strsep(&line, " ");

	batch.function = NULL;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++)
		if (strcmp(name, shapes[i].name) == 0)
			batch.function = shapes[i].function;
	if (!batch.function || !line)
		give_up(name);
	batch.threads = strtol(line, &line, 10);
	batch.calls = strtol(line, NULL, 10);
}

int main(int count, char **arguments)
{
	pthread_t helper;
	char line[128];

	if (count > 1 && strcmp(arguments[1], "--floor") == 0)
		attach_floor();
	pthread_barrier_init(&batch.barrier, NULL, MAX_THREADS);
	pthread_create(&helper, NULL, help, NULL);
	while (fgets(line, sizeof(line), stdin)) {
		read_request(line);
		take_part(0);
		printf("%.1f\n",
		       (batch.ns[0] + batch.ns[1]) / (double)(batch.threads * batch.calls));
		fflush(stdout);
	}
	return 0;
}
