#include "base/descriptors.h"

#include "base/cleanup.h"
#include "base/error.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

uint64_t descriptors_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur, INT_MAX) : INT_MAX;
}

/* The highest numbers are the last to be taken, so the search is short. */
bool descriptors_are_free(unsigned count)
{
	int saved = errno;

	for (int fd = (int)descriptors_limit() - 1; fd >= 0 && count; fd--)
		count -= fcntl(fd, F_GETFD) < 0;
	errno = saved;
	return count == 0;
}

int memory_file_open(FILE **stream)
{
	AUTO_CLOSE int fd = memfd_create("tracer", MFD_CLOEXEC);

	*stream = fd < 0 ? NULL : fdopen(fd, "w+");
	if (!*stream)
		return fail(errno, "cannot make a file in memory: %s", strerror(errno));
	take_fd(&fd);
	return 0;
}
