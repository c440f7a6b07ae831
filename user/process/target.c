#include "process/target.h"

#include <poll.h>

#include <sys/wait.h>

#include "base/error.h"
#include "base/log.h"
#include "process/process.h"

static int watch(struct target *target)
{
	target->pidfd = process_open_pidfd(target->pid);
	return MIN(target->pidfd, 0);
}

int target_init_running(struct target *target, pid_t pid)
{
	*target = (struct target){ .pid = pid, .pidfd = -1 };
	return watch(target);
}

int target_init_launched(struct target *target, const struct launch_options *options)
{
	*target = (struct target){ .pidfd = -1, .is_launched = true };
	TRY(launch_and_hold(options, &target->pid, &target->failure_status));
	target->is_held = true;
	return watch(target);
}

void target_deinit(struct target *target)
{
	if (target->is_held)
		launch_abandon(target->pid);
	cleanup_fd(&target->pidfd);
}

void target_release(struct target *target)
{
	if (target->is_held)
		launch_release(target->pid);
	target->is_held = false;
}

bool target_take_signal(struct target *target, struct stop_signals *signals)
{
	bool from_terminal;
	int signal = stop_signals_next(signals, &from_terminal);

	if (signal && !from_terminal)
		target->owed_signal = signal;
	return signal;
}

int target_wait(struct target *target, struct stop_signals *signals)
{
	struct pollfd events[] = { { .fd = target->pidfd, .events = POLLIN },
				   { .fd = signals->fd, .events = POLLIN },
				   { .fd = signals->suspend_fd, .events = POLLIN } };
	int status;

	if (!target->owed_signal && !process_has_ended(target->pidfd))
		log_info("waiting for process %d, which runs on untraced", target->pid);
	while (!events[0].revents) {
		if (target->owed_signal)
			kill(target->pid, target->owed_signal);
		target->owed_signal = 0;
		poll(events, ARRAY_SIZE(events), -1);
		target_take_signal(target, signals);
		if (stop_signals_want_suspension(signals))
			stop_signals_suspend();
	}
	return waitpid(target->pid, &status, 0) < 0 ? STATUS_TRACER_FAILED : shell_status(status);
}
