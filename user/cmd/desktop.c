#include "cmd/desktop.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

/* xdg-open may last as long as the browser, so only a prompt failure is waited for. */
#define LOOKS 50
#define MICROSECONDS_PER_LOOK 10000

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

/* The browser must not hold our pipes open, nor end with our terminal. Returns an errno. */
static int start_opener(char *path, pid_t *opener)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int code = posix_spawnp(opener, "xdg-open", &actions, &attributes,
				(char *[]){ "xdg-open", path, NULL }, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static bool fails_promptly(pid_t opener)
{
	int status = 0;

	for (int i = 0; i < LOOKS && waitpid(opener, &status, WNOHANG) == 0; i++)
		usleep(MICROSECONDS_PER_LOOK);
	return status != 0;
}

void desktop_open_page(const char *path)
{
	AUTO_FREE char *full = realpath(path, NULL);
	pid_t opener;

	/* Under another suffix the desktop would choose some other program. */
	if (!full || !(text_ends_with(full, ".html") || text_ends_with(full, ".htm")) ||
	    !(is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")))
		return;
	if (is_set("SUDO_UID")) {
		log_info("not starting a browser under sudo; open %s in yours", full);
		return;
	}

	int code = start_opener(full, &opener);

	if (code)
		log_info("cannot run xdg-open: %s; open %s in a browser", strerror(code), full);
	else if (fails_promptly(opener))
		log_info("xdg-open failed; open %s in a browser", full);
}
