#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static enum log_level shown_level = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
	shown_level = level;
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
	fprintf(stderr, "tracer: %s\n", escaped);
}
