#include "probes/write_guard.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/vfs.h>

#include "base/error.h"

int write_guard_init(struct write_guard *guard)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGIO);
	*guard = (struct write_guard){ .signal_fd =
					       signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK) };
	return guard->signal_fd < 0 ? fail(errno, "cannot watch for signals: %s", strerror(errno))
				    : 0;
}

void write_guard_deinit(struct write_guard *guard)
{
	write_guard_release(guard);
	cleanup_fd(&guard->signal_fd);
}

static void release_lease(int fd)
{
	fcntl(fd, F_SETLEASE, F_UNLCK);
}

/* These refuse a lease that their server has not granted, as if there were a writer. */
static bool is_on_network(const struct module *module)
{
	struct statfs status;

	return fstatfs(module->file.fd, &status) == 0 &&
	       (status.f_type == NFS_SUPER_MAGIC || status.f_type == CIFS_SUPER_MAGIC ||
		status.f_type == SMB2_SUPER_MAGIC);
}

/* A file that gives no lease, as another user's does without CAP_LEASE, is polled. */
static enum file_state try_lease(const struct module *module, int fd)
{
	bool is_leased = fcntl(fd, F_SETLEASE, F_RDLCK) == 0;

	if (!is_leased && errno == EAGAIN && !is_on_network(module))
		return FILE_BEING_WRITTEN;
	if (module_file_has_changed(module)) {
		release_lease(fd);
		return FILE_CHANGED;
	}
	/* The signal would otherwise go to a process with this thread's id. */
	fcntl(fd, F_SETOWN, getpid());
	return is_leased ? FILE_LEASED : FILE_UNGUARDED;
}

static bool is_guarded(const struct write_guard *guard, const struct module *module)
{
	vec_for_each(each, &guard->modules)
		if (*each == module)
			return true;
	return false;
}

int write_guard_add(struct write_guard *guard, const struct image *view)
{
	vec_for_each(module, &view->modules) {
		if (is_guarded(guard, *module))
			continue;
		TRY(vec_push(&guard->modules, *module));
		module_hold(*module)->file_state = try_lease(*module, (*module)->file.fd);
	}
	return 0;
}

static enum file_state find_state(const struct module *module, bool was_signalled)
{
	if (module->file_state == FILE_BEING_WRITTEN)
		return try_lease(module, module->file.fd);
	if (module->file_state == FILE_UNGUARDED && module_file_has_changed(module))
		return FILE_CHANGED;
	if (module->file_state == FILE_LEASED && was_signalled &&
	    fcntl(module->file.fd, F_GETLEASE) != F_RDLCK)
		return FILE_BEING_WRITTEN;
	return module->file_state;
}

int write_guard_poll(struct write_guard *guard,
		     int (*remove_probes)(void *context, const struct module *module),
		     void *context)
{
	struct signalfd_siginfo info;
	bool was_signalled = read(guard->signal_fd, &info, sizeof(info)) > 0, has_settled = false;

	vec_for_each(each, &guard->modules) {
		struct module *module = *each;
		enum file_state state = find_state(module, was_signalled);
		bool was_unchanged = module_is_unchanged(module);

		if (state == module->file_state)
			continue;
		module->file_state = state;
		has_settled |= state != FILE_BEING_WRITTEN;
		if (was_unchanged) {
			TRY(remove_probes(context, module));
			release_lease(module->file.fd);
		}
	}
	return has_settled;
}

void write_guard_release(struct write_guard *guard)
{
	vec_for_each(module, &guard->modules) {
		release_lease((*module)->file.fd);
		if ((*module)->file_state != FILE_CHANGED)
			(*module)->file_state = FILE_UNGUARDED;
		module_release(*module);
	}
	vec_free(&guard->modules);
}

/* A lease belongs to an open file, so the guard's would be released with this one. */
int file_lease_take(struct file_lease *lease, const struct module *module)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", module->file.fd);
	*lease = (struct file_lease){ .module = module, .fd = open(path, O_RDONLY | O_CLOEXEC) };
	if (lease->fd < 0)
		return fail(errno, "cannot open %s: %s", module->name, strerror(errno));

	enum file_state state = try_lease(module, lease->fd);

	lease->is_granted = state == FILE_LEASED;
	return lease->is_granted || state == FILE_UNGUARDED
		       ? 0
		       : fail(ESTALE, "%s is being replaced", module->name);
}

bool file_lease_is_broken(const struct file_lease *lease)
{
	return lease->is_granted ? fcntl(lease->fd, F_GETLEASE) != F_RDLCK
				 : module_file_has_changed(lease->module);
}

void file_lease_release(struct file_lease *lease)
{
	if (!lease->module)
		return;
	release_lease(lease->fd);
	cleanup_fd(&lease->fd);
	lease->module = NULL;
}
