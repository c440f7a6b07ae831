#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_MESSAGE_SIZE];

void error_set(const char *format, ...)
{
	/* Composed aside, so that a message can quote the previous one. */
	char composed[sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(composed, sizeof(composed), format, arguments);
	va_end(arguments);
	memcpy(message, composed, sizeof(message));
}

const char *error_message(void)
{
	return message;
}
