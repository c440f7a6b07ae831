/* How methods are named for people, and matched by their patterns. */
#include <fnmatch.h>
#include <string.h>

#include "trace/catalog.h"
#include "trace/vocabulary.h"

/* A Java signature has the return type after its brackets, and a C++ one at most qualifiers. */
bool trace_method_is_java(const struct method_line *text)
{
	const char *end = strrchr(text->signature, ')');

	return end && end[1] && strchr("VZBCSIJFDL[", end[1]);
}

/* Dalvik wrote slashes where people write dots. */
static void put_dots(char *text, size_t length)
{
	for (char *slash = text; (slash = memchr(slash, '/', length - (size_t)(slash - text)));)
		*slash = '.';
}

const char *java_simple_name(const char *class_name, const char *end)
{
	while (end > class_name && end[-1] != '.' && end[-1] != '/')
		end--;
	return end;
}

void trace_method_title(const struct trace_catalog *catalog, uint32_t index, char *out, size_t size)
{
	const struct trace_method *method = &catalog->methods.items[index];
	const struct method_line *text = &method->text;
	bool is_java = trace_method_is_java(text);

	if (strcmp(text->class_name, CLASS_TRACER) == 0)
		snprintf(out, size, CLASS_TRACER " %s%s%s", text->name,
			 strcmp(text->signature, "()") == 0 ? "" : " ",
			 strcmp(text->signature, "()") == 0 ? "" : text->signature);
	else if (is_java)
		snprintf(out, size, "%s.%s", text->class_name, text->name);
	else
		snprintf(out, size, "%s%s", text->name,
			 method->kind == METHOD_SAMPLED ? SAMPLED_SUFFIX : "");
	if (is_java)
		put_dots(out, strnlen(out, strlen(text->class_name)));
}

/* Exact text comes first, since signatures hold brackets and stars. */
static bool text_matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

/* `full` begins with the class, which has `class_length` bytes. */
static bool java_name_matches(const char *glob, char *full, size_t class_length)
{
	put_dots(full, class_length);
	return text_matches(glob, full) ||
	       text_matches(glob, java_simple_name(full, full + class_length));
}

bool trace_method_matches(const struct trace_method *method, const char *glob)
{
	const struct method_line *text = &method->text;
	const char *signature = strchr(glob, '(') ? text->signature : "";
	size_t class_length = strlen(text->class_name);
	char full[3 * FIELD_SIZE];

	snprintf(full, sizeof(full), "%s.%s%s", text->class_name, text->name, signature);
	if (text_matches(glob, text->name) || text_matches(glob, full + class_length + 1))
		return true;
	/* "lib*" is meant for functions, and not for all those in libraries. */
	if (!trace_method_is_java(text))
		return strcmp(glob, full) == 0;
	return text_matches(glob, full) || java_name_matches(glob, full, class_length);
}
