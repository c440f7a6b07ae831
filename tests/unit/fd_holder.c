#include "base/fd_holder.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/procfs.h"
#include "base/task_limit.h"

TestSuite(holder, .timeout = 120);

static bool has_writer(int read_fd)
{
	return read(read_fd, &(char){ 0 }, 1) < 0 && errno == EAGAIN;
}

/* Asks the kernel and not the holder, which would hide a fault of its own. */
static void need_pidfd_getfd(int fd)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, getpid(), 0);
	AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);

	if (copy < 0)
		cr_skip_test("this kernel or its seccomp filter lacks pidfd_getfd");
}

static int copy_first(const int fds[OPENER_FDS], void *unused)
{
	(void)unused;
	return dup(fds[0]);
}

static int refuse(const int fds[OPENER_FDS], void *unused)
{
	(void)fds, (void)unused;
	return -ENOEXEC;
}

static int lowest_free_fd(void)
{
	AUTO_CLOSE int fd = open("/", O_PATH);

	return fd;
}

Test(fd_holder, it_alone_holds_its_descriptor_and_holds_no_other)
{
	struct fd_holder *holder = NULL;
	int given[2], lent[2], other[2];

	cr_assert(!pipe2(other, O_NONBLOCK) && !pipe2(lent, O_NONBLOCK) &&
		  !pipe2(given, O_NONBLOCK));
	need_pidfd_getfd(given[0]);

	int free_before = lowest_free_fd();

	cr_assert_eq(fd_holder_open(&(struct opener){ copy_first, { given[1], lent[1] } }, &holder),
		     0);
	cr_assert_eq(lowest_free_fd(), free_before, "it is in the shared table");
	cr_assert(!close(given[1]) && !close(lent[1]) && !close(other[1]));
	cr_assert_not(has_writer(lent[0]));
	cr_assert_not(has_writer(other[0]));
	cr_assert(has_writer(given[0]));
	fd_holder_close(holder);
	cr_assert_not(has_writer(given[0]));
}

Test(fd_holder, a_refusal_is_passed_on_and_nothing_is_kept)
{
	struct fd_holder *holder = NULL;
	int lent[2];

	cr_assert_eq(pipe2(lent, O_NONBLOCK), 0);
	cr_assert_eq(fd_holder_open(&(struct opener){ refuse, { lent[1], lent[1] } }, &holder),
		     -ENOEXEC);
	cr_assert_null(holder);
	close(lent[1]);
	cr_assert_not(has_writer(lent[0]));
}

static void hold_in_shared_table_and_stop(int fd)
{
	struct fd_holder *holder;
	struct rlimit tasks;

	/* The limit is read only once, and a low one leaves no thread to spare. */
	getrlimit(RLIMIT_NPROC, &tasks);
	setrlimit(RLIMIT_NPROC, &(struct rlimit){ 1, tasks.rlim_max });
	spare_tasks();
	setrlimit(RLIMIT_NPROC, &tasks);
	if (fd_holder_open(&(struct opener){ copy_first, { fd, fd } }, &holder) == 0)
		raise(SIGSTOP);
	_exit(1);
}

static pid_t only_child_of(pid_t pid)
{
	char entry[32], children[32] = "";

	snprintf(entry, sizeof(entry), "task/%d/children", pid);
	procfs_read(PROC_PATH(pid, entry), children, sizeof(children));
	return (pid_t)strtol(children, NULL, 10);
}

Test(fd_holder, what_the_shared_table_holds_is_closed_by_a_process_that_was_not_killed)
{
	int given[2], status;

	/* Else the stopped closer would be woken, as its process group is orphaned. */
	cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
	cr_assert_eq(pipe2(given, O_NONBLOCK), 0);

	pid_t holder = fork();

	if (holder == 0)
		hold_in_shared_table_and_stop(given[1]);
	close(given[1]);
	cr_assert(waitpid(holder, &status, WUNTRACED) == holder && WIFSTOPPED(status));

	pid_t closer = only_child_of(holder);

	if (closer)
		kill(closer, SIGSTOP);
	kill(holder, SIGKILL);
	waitpid(holder, NULL, 0);
	cr_assert_gt(closer, 0);
	cr_expect(has_writer(given[0]));
	kill(closer, SIGCONT);
	cr_assert(waitpid(closer, &status, 0) == closer && WIFEXITED(status));
	cr_assert_not(has_writer(given[0]));
}
