#include "process/stop_signals.h"

#include <string.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/error.h"

int stop_signals_init(struct stop_signals *signals)
{
	struct sigaction hangup;
	sigset_t set, snapshot, suspend;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* Under nohup it is ignored, and stays so. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	sigemptyset(&snapshot);
	sigaddset(&snapshot, SIGUSR1);
	signals->snapshot_fd = signalfd(-1, &snapshot, SFD_CLOEXEC | SFD_NONBLOCK);
	sigemptyset(&suspend);
	sigaddset(&suspend, SIGTSTP);
	sigaddset(&suspend, SIGTTIN);
	sigaddset(&suspend, SIGTTOU);
	signals->suspend_fd = signalfd(-1, &suspend, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0 || signals->snapshot_fd < 0 || signals->suspend_fd < 0)
		return fail(errno, "cannot watch for signals: %s", strerror(errno));
	sigorset(&set, &set, &suspend);
	sigaddset(&set, SIGUSR1);
	sigaddset(&set, SIGIO);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, &signals->original_mask);
	return 0;
}

void stop_signals_deinit(struct stop_signals *signals)
{
	cleanup_fd(&signals->fd);
	cleanup_fd(&signals->snapshot_fd);
	cleanup_fd(&signals->suspend_fd);
}

int stop_signals_next(struct stop_signals *signals, bool *from_terminal)
{
	struct signalfd_siginfo info;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	*from_terminal = info.ssi_code == SI_KERNEL;
	return (int)info.ssi_signo;
}

bool stop_signals_want_snapshot(struct stop_signals *signals)
{
	struct signalfd_siginfo info;

	return read(signals->snapshot_fd, &info, sizeof(info)) == sizeof(info);
}

bool stop_signals_want_suspension(struct stop_signals *signals)
{
	struct signalfd_siginfo info;

	return read(signals->suspend_fd, &info, sizeof(info)) == sizeof(info);
}

/* Not SIGSTOP: the kernel ignores this one where no shell is there to continue the job. */
void stop_signals_suspend(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}
