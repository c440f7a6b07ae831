#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_TO_END "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"

static enum log_level shown_level = LOG_LEVEL_INFO;
static bool shows_status; /* under the lock of stderr */

void log_set_level(enum log_level level)
{
	shown_level = level;
}

static void print_over_status(const char *prefix, const char *text, const char *suffix)
{
	flockfile(stderr);
	fprintf(stderr, "%s%s%s%s", shows_status ? ERASE_TO_END : "", prefix, text, suffix);
	shows_status = false;
	funlockfile(stderr);
}

void log_text(const char *text)
{
	print_over_status("", text, "");
}

/* Writing to a terminal from the background can stop a process. */
static int status_columns(void)
{
	struct winsize size;
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 ||
	    strcmp(getenv("TERM") ?: "", "dumb") == 0 ||
	    (foreground > 0 && foreground != getpgrp()))
		return 0;
	return size.ws_col ?: 80;
}

void log_status(const char *text, bool shares_terminal)
{
	int columns = *text ? status_columns() : 0, indent = columns - (int)strlen(text);

	flockfile(stderr);
	if (!columns)
		log_text("");
	else if (shares_terminal && indent > 0)
		fprintf(stderr, ERASE_TO_END SAVE_CURSOR "\033[%dG%s" RESTORE_CURSOR, indent, text);
	else if (!shares_terminal)
		fprintf(stderr, ERASE_TO_END "%.*s\r", columns - 1, text);
	shows_status = columns;
	funlockfile(stderr);
}

void log_line(enum log_level level, const char *format, ...)
{
	if (level > shown_level)
		return;

	char line[2048], escaped[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_escape(line, escaped, sizeof(escaped));
	print_over_status("tracer: ", escaped, "\n");
}
