#include "base/task.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/cleanup.h"

#define URGENT_NICENESS (-15)

static void *run_to_end(void *argument)
{
	struct task *task = argument;

	task->result = task->run(task->context);
	if (task->result < 0)
		snprintf(task->message, sizeof(task->message), "%s", error_message());
	eventfd_write(task->done_fd, 1);
	return NULL;
}

static void close_descriptors(struct task *task)
{
	cleanup_fd(&task->stop_fd);
	cleanup_fd(&task->done_fd);
}

int task_start(struct task *task, int (*run)(void *context), void *context)
{
	*task = (struct task){ .run = run,
			       .context = context,
			       .stop_fd = eventfd(0, EFD_CLOEXEC),
			       .done_fd = eventfd(0, EFD_CLOEXEC) };
	task->is_running = task->stop_fd >= 0 && task->done_fd >= 0 &&
			   pthread_create(&task->thread, NULL, run_to_end, task) == 0;
	if (task->is_running)
		return 0;
	close_descriptors(task);
	return fail(EAGAIN, "cannot start a thread; raise the limits on processes and open files");
}

int task_stop(struct task *task)
{
	if (!task->is_running)
		return 0;
	eventfd_write(task->stop_fd, 1);
	pthread_join(task->thread, NULL);
	task->is_running = false;
	close_descriptors(task);
	return task->result < 0 ? fail(-task->result, "%s", task->message) : 0;
}

void thread_set_urgent(bool is_urgent)
{
	setpriority(PRIO_PROCESS, (id_t)gettid(), is_urgent ? URGENT_NICENESS : 0);
}

bool thread_is_urgent(void)
{
	return getpriority(PRIO_PROCESS, (id_t)gettid()) == URGENT_NICENESS;
}
