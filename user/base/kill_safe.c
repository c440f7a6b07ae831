#include "base/kill_safe.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/procfs.h"

#define STACK_SIZE (32U << 10)
#define TURN_POLL (60 * MICROSECOND)
/* Bounds the wait for a helper that gets no CPU time. */
#define LONGEST_TURN SECOND
#define HELPER_IS_STARTING (-1)

/* Helpers run one at a time in all of tracer, as they all need the same lock in the kernel. */
static struct {
	pthread_mutex_t lock;
	pid_t helper; /* the last to have started, or 0 */
} turn = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct call {
	long number;
	const long *arguments;
	int result;
};

__attribute__((no_sanitize("address"))) static void make_call(struct call *call)
{
	const long *arguments = call->arguments;
	long result = syscall(call->number, arguments[0], arguments[1], arguments[2], arguments[3],
			      arguments[4]);

	call->result = result < 0 ? -errno : (int)result;
}

/* Its own session and name keep it from being killed with our process group, or by our name. */
__attribute__((no_sanitize("address"))) static int run_helper(void *call)
{
	syscall(SYS_setsid);
	syscall(SYS_prctl, PR_SET_NAME, HELPER_NAME);
	make_call(call);
	return 0;
}

static bool is_changing_probes(pid_t helper)
{
	char text[64];

	if (helper <= 0)
		return helper == HELPER_IS_STARTING;
	/*
	 * wchan names the kernel function that it sleeps in, or is "0" if it runs or that is
	 * hidden.
	 */
	if (procfs_read(PROC_PATH(helper, "wchan"), text, sizeof(text)) > 0 &&
	    strcmp(text, "0") != 0)
		return !strstr(text, "synchronize_") && !strstr(text, "rcu_gp");
	return procfs_read(PROC_PATH(helper, "stat"), text, sizeof(text)) > 0 &&
	       strstr(text, ") R ");
}

/*
 * The kernel takes one lock for each probe that it places or removes. Two helpers would contend for
 * it, which makes both several times slower. Once a helper is only waiting for an RCU grace period
 * the next may start, as any number can wait for one together.
 */
static void wait_for_turn(void)
{
	pthread_mutex_lock(&turn.lock);
	for (uint64_t end = clock_now() + LONGEST_TURN;
	     is_changing_probes(__atomic_load_n(&turn.helper, __ATOMIC_RELAXED)) &&
	     clock_now() < end;)
		clock_sleep(TURN_POLL);
	__atomic_store_n(&turn.helper, HELPER_IS_STARTING, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&turn.lock);
}

static void end_turn(pid_t helper)
{
	__atomic_compare_exchange_n(&turn.helper, &helper, 0, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
}

int kill_safe_syscall(long number, const long arguments[KILL_SAFE_ARGUMENTS])
{
	struct call call = { number, arguments, -EINTR };
	char stack[STACK_SIZE] __attribute__((aligned(16)));

	wait_for_turn();

	pid_t helper = clone(run_helper, stack + sizeof(stack),
			     CLONE_VM | CLONE_FILES | CLONE_VFORK | CLONE_PARENT_SETTID, &call,
			     &turn.helper);

	end_turn(helper < 0 ? HELPER_IS_STARTING : helper);
	if (helper < 0)
		make_call(&call);
	else
		waitpid(helper, NULL, (int)__WCLONE);
	return call.result;
}

void kill_safe_close(int *fd)
{
	if (*fd >= 0)
		kill_safe_syscall(SYS_close, (long[KILL_SAFE_ARGUMENTS]){ take_fd(fd) });
}

/*
 * To unshare the table, the kernel copies the first 64 descriptors and then closes the copies. If a
 * helper closed one of them meanwhile, this thread would drop the last reference. So no helper may
 * run at the same time.
 */
bool leave_shared_table(void)
{
	wait_for_turn();

	bool has_left = close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;

	end_turn(HELPER_IS_STARTING);
	return has_left;
}
