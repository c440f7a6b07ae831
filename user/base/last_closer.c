#include "base/last_closer.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/kill_safe.h"

#define STACK_SIZE (32U << 10)

static struct {
	pthread_mutex_t lock;
	unsigned users;
	pid_t pid;	      /* positive while it runs */
	struct pollfd tracer; /* readable once all our threads have ended */
	char stack[STACK_SIZE] __attribute__((aligned(16)));
} closer = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* It has no thread-local storage of its own, so it makes only calls that cannot set errno. */
__attribute__((no_sanitize("address"))) static int outlive_tracer(void *tracer)
{
	syscall(SYS_prctl, PR_SET_NAME, HELPER_NAME);
	syscall(SYS_ppoll, tracer, 1, NULL, NULL, 0);
	return 0;
}

static void start(void)
{
	sigset_t all, before;

	closer.tracer = (struct pollfd){ .fd = (int)syscall(SYS_pidfd_open, getpid(), 0),
					 .events = POLLIN };
	if (closer.tracer.fd < 0)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	closer.pid = clone(outlive_tracer, closer.stack + STACK_SIZE, CLONE_VM | CLONE_FILES,
			   &closer.tracer);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	/* So that a kill of our process group spares it. */
	if (closer.pid > 0)
		setpgid(closer.pid, closer.pid);
}

static void stop(void)
{
	if (closer.pid > 0) {
		kill(closer.pid, SIGKILL);
		waitpid(closer.pid, NULL, (int)__WCLONE);
	}
	closer.pid = 0;
	cleanup_fd(&closer.tracer.fd);
}

void last_closer_acquire(void)
{
	pthread_mutex_lock(&closer.lock);
	if (closer.users++ == 0)
		start();
	pthread_mutex_unlock(&closer.lock);
}

void last_closer_release(void)
{
	pthread_mutex_lock(&closer.lock);
	if (--closer.users == 0)
		stop();
	pthread_mutex_unlock(&closer.lock);
}
