/* Java's names, and matching methods against the user's patterns. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "trace/method.h"

/* A Java signature has the return type after its brackets, and a C++ one at most qualifiers. */
bool method_text_is_java(const struct method_text *text)
{
	const char *end = strrchr(text->signature, ')');

	return end && end[1] && strchr("VZBCSIJFDL[", end[1]);
}

void java_slashes_to_dots(char *class_name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (class_name[i] == '/')
			class_name[i] = '.';
}

const char *java_simple_name(const char *class_name, const char *end)
{
	while (end > class_name && end[-1] != '.' && end[-1] != '/')
		end--;
	return end;
}

/* Exact text comes first, since signatures hold brackets and stars. */
static bool text_matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

/* `full` begins with the class, which has `class_length` bytes. */
static bool java_name_matches(const char *glob, char *full, size_t class_length)
{
	java_slashes_to_dots(full, class_length);
	return text_matches(glob, full) ||
	       text_matches(glob, java_simple_name(full, full + class_length));
}

bool trace_method_matches(const struct trace_method *method, const char *glob)
{
	const struct method_text *text = trace_method_as_read(method);
	const char *signature = strchr(glob, '(') ? text->signature : "";
	size_t class_length = strlen(text->module);
	char full[3 * FIELD_SIZE];

	snprintf(full, sizeof(full), "%s.%s%s", text->module, text->name, signature);
	if (text_matches(glob, text->name) || text_matches(glob, full + class_length + 1))
		return true;
	/* "lib*" is meant for functions, and not for all those in libraries. */
	if (!method_text_is_java(text))
		return strcmp(glob, full) == 0;
	return text_matches(glob, full) || java_name_matches(glob, full, class_length);
}
