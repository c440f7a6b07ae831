#include "process/invoker.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;

	unsigned long value = strtoul(text, &end, 10);

	*id = (unsigned)value;
	return !*end && value < UINT32_MAX;
}

struct invoker invoker_find(void)
{
	struct invoker invoker = { 0 };

	invoker.used_sudo = geteuid() == 0 && read_id("SUDO_UID", &invoker.uid) &&
			    read_id("SUDO_GID", &invoker.gid) && invoker.uid != 0;
	return invoker;
}

int invoker_become(const struct invoker *invoker)
{
	const struct passwd *account = getpwuid(invoker->uid);

	if ((account ? initgroups(account->pw_name, invoker->gid) : setgroups(0, NULL)) < 0 ||
	    setgid(invoker->gid) < 0 || setuid(invoker->uid) < 0)
		return -errno;
	if (account &&
	    (setenv("HOME", account->pw_dir, 1) < 0 || setenv("USER", account->pw_name, 1) < 0 ||
	     setenv("LOGNAME", account->pw_name, 1) < 0))
		return -errno;
	return 0;
}
