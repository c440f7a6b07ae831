#include "control/directory.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"

#define SHARED_ROOT "/run/tracer"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* It must turn out to be the user's, or just made, and is given exactly this mode. */
static int open_owned(const char *path, uid_t user, gid_t group, mode_t mode)
{
	AUTO_CLOSE int fd =
		mkdir(path, 0700) == 0 || errno == EEXIST ? open(path, DIRECTORY_FLAGS) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(errno, "cannot make %s: %s", path, strerror(errno));
	if (status.st_uid != user && (status.st_uid != geteuid() || fchown(fd, user, group) < 0))
		return fail(EPERM, "%s is someone else's; remove it", path);
	if ((status.st_mode & ALLPERMS) != mode && fchmod(fd, mode) < 0)
		return fail(errno, "cannot protect %s: %s", path, strerror(errno));
	return take_fd(&fd);
}

static void unprivileged_path(char path[PATH_MAX])
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");

	if (runtime && runtime[0] == '/')
		snprintf(path, PATH_MAX, "%s/tracer", runtime);
	else
		snprintf(path, PATH_MAX, "/run/user/%u/tracer", geteuid());
}

int directory_open_own(uid_t user, gid_t group)
{
	char path[PATH_MAX];

	if (geteuid() == 0) {
		AUTO_CLOSE int root = open_owned(SHARED_ROOT, 0, 0, 0755);

		TRY(root);
		snprintf(path, sizeof(path), SHARED_ROOT "/%u", user);
	} else {
		unprivileged_path(path);
	}
	return open_owned(path, user, group, 0700);
}

int directories_init(struct directories *directories)
{
	CLEANUP(globfree) glob_t found = { 0 };
	char own[PATH_MAX];

	*directories = (struct directories){ 0 };
	unprivileged_path(own);
	glob(SHARED_ROOT "/*", 0, NULL, &found);
	glob("/run/user/*/tracer", GLOB_APPEND, NULL, &found);
	if (strncmp(own, "/run/user/", strlen("/run/user/")) != 0)
		glob(own, GLOB_APPEND | GLOB_NOESCAPE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_CLOSE int fd = open(found.gl_pathv[i], DIRECTORY_FLAGS);

		if (fd >= 0)
			TRY(vec_push(&directories->fds, take_fd(&fd)));
	}
	return 0;
}

void directories_deinit(struct directories *directories)
{
	vec_for_each(fd, &directories->fds)
		close(*fd);
	vec_free(&directories->fds);
}

struct socket_name socket_name_of(pid_t target)
{
	struct socket_name name;
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	snprintf(name.text, sizeof(name.text), "%d-%lu.socket", target, namespace.st_ino);
	return name;
}

pid_t socket_name_target(const char *name)
{
	pid_t target = (pid_t)strtol(name, NULL, 10);

	return target > 0 && strcmp(socket_name_of(target).text, name) == 0 ? target : 0;
}

struct sockaddr_un socket_address(int directory, pid_t target)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", directory,
		 socket_name_of(target).text);
	return address;
}
