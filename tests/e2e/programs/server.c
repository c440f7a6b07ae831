/*
 * server SOCKET WORKERS: each worker process serves one connection at a time. With no workers the
 * main process does. Otherwise it ends them when its input ends.
 */
#include "server.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

#define PARTS 4
#define MAX_WORKERS 1000
#define INLINE static inline __attribute__((always_inline))

static struct answer answer;
static int client, latch, latches, upstream[2];

INLINE int64_t read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

INLINE void begin_work(void)
{
	answer.began = read_clock(CLOCK_MONOTONIC);
	answer.cpu_ns = -read_clock(CLOCK_THREAD_CPUTIME_ID);
}

INLINE void end_work(void)
{
	answer.cpu_ns += read_clock(CLOCK_THREAD_CPUTIME_ID);
	answer.ended = read_clock(CLOCK_MONOTONIC);
}

INLINE void use_cpu(int64_t ns)
{
	for (int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;
	     read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 100000; i++) {
		}
}

INLINE void send_answer(int is_last_part)
{
	answer.is_last_part = is_last_part;
	send(client, &answer, sizeof(answer), MSG_NOSIGNAL);
}

TRACED void t_compute(void)
{
	begin_work();
	use_cpu(SLOW_NS);
	end_work();
}

TRACED void t_send_in_parts(void)
{
	begin_work();
	for (int i = 0; i < PARTS; i++) {
		send_answer(0);
		use_cpu(SLOW_NS / PARTS);
	}
	end_work();
}

/* A timer of 0 is never due. */
TRACED void t_await_latch(long ns)
{
	begin_work();
	timerfd_settime(latch, 0, &(struct itimerspec){ .it_value.tv_nsec = ns }, NULL);
	while (epoll_wait(latches, &(struct epoll_event){ 0 }, 1, -1) < 1) {
	}
	if (read(latch, &(uint64_t){ 0 }, sizeof(uint64_t)) < 0)
		abort();
	end_work();
}

TRACED void t_ask_upstream(void)
{
	char byte = 0;

	begin_work();
	send(upstream[0], &byte, 1, 0);
	poll(&(struct pollfd){ .fd = upstream[0], .events = POLLIN }, 1, -1);
	recv(upstream[0], &byte, 1, 0);
	end_work();
}

TRACED void t_spin(void)
{
	for (volatile int forever = 1; forever;) {
	}
}

static void *be_upstream(void *unused)
{
	for (char byte; recv(upstream[1], &byte, 1, 0) == 1; send(upstream[1], &byte, 1, 0))
		usleep(SLOW_NS / 1000);
	return unused;
}

TRACED void t_handle(enum request request)
{
	switch (request) {
	case REQUEST_QUICK:
		begin_work();
		end_work();
		break;
	case REQUEST_COMPUTE:
		t_compute();
		break;
	case REQUEST_IN_PARTS:
		t_send_in_parts();
		break;
	case REQUEST_LATCH:
		t_await_latch(SLOW_NS);
		break;
	case REQUEST_UPSTREAM:
		t_ask_upstream();
		break;
	case REQUEST_UNANSWERED:
		puts("ignored");
		return;
	case REQUEST_HANG:
		puts("hanging");
		t_await_latch(0);
		break;
	case REQUEST_SPIN:
		puts("spinning");
		t_spin();
		break;
	}
	send_answer(1);
	NOT_A_TAIL_CALL();
}

TRACED int t_next_request(void)
{
	unsigned char request;

	poll(&(struct pollfd){ .fd = client, .events = POLLIN }, 1, -1);
	return read(client, &request, 1) == 1 ? request : -1;
}

TRACED void t_serve_client(void)
{
	for (int request; (request = t_next_request()) >= 0;)
		t_handle(request);
	close(client);
}

TRACED void t_serve(int listener)
{
	answer.pid = getpid();
	latch = timerfd_create(CLOCK_MONOTONIC, 0);
	latches = epoll_create1(0);
	epoll_ctl(latches, EPOLL_CTL_ADD, latch, &(struct epoll_event){ .events = EPOLLIN });
	while ((client = accept(listener, NULL, NULL)) >= 0)
		t_serve_client();
	exit(1);
}

int main(int count, char **arguments)
{
	static pid_t pids[MAX_WORKERS];
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	int workers = count == 3 ? atoi(arguments[2]) : -1;

	if (workers < 0 || workers > MAX_WORKERS)
		return 2;
	setlinebuf(stdout);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", arguments[1]);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 128))
		return 1;
	for (int i = 0; i < workers; i++) {
		if ((pids[i] = fork()) < 0)
			return 1;
		if (pids[i] == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			t_serve(listener);
		}
	}
	if (!workers) {
		socketpair(AF_UNIX, SOCK_STREAM, 0, upstream);
		pthread_create(&(pthread_t){ 0 }, NULL, be_upstream, NULL);
	}
	puts("ready");
	if (!workers)
		t_serve(listener);
	while (getchar() != EOF) {
	}
	for (int i = 0; i < workers; i++)
		kill(pids[i], SIGKILL);
	while (wait(NULL) > 0) {
	}
	return 0;
}
