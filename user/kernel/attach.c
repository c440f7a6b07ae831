#include "kernel/attach.h"

static void close_job(void *fd)
{
	close((int)(intptr_t)fd);
}

void attachment_detach(struct attachment *attachment, struct workers *workers)
{
	vec_for_each(fd, &attachment->fds)
		workers_run(workers, close_job, (void *)(intptr_t)*fd);
	vec_free(&attachment->fds);
}
