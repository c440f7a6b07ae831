#include "base/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/descriptors.h"

/* A step that ran out of descriptors may have closed a few before it reports the error. */
#define FEW_DESCRIPTORS 4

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

/* Libraries report running out of descriptors as all kinds of errors, so count the free ones. */
void error_blame_limit(int code)
{
	if (code == ENFILE)
		error_set("the machine is out of file descriptors; raise the sysctl fs.file-max");
	else if ((code == EMFILE && strstr(message, strerror(EMFILE))) ||
		 !descriptors_are_free(FEW_DESCRIPTORS))
		error_set("out of file descriptors, as the limit is %" PRIu64
			  "; raise it with 'ulimit -n'",
			  descriptors_limit());
}

const char *error_message(void)
{
	return message;
}
