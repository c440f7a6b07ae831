#include "report/java_text.h"

#include <string.h>

static const char *simple_class(const struct method_text *text)
{
	return java_simple_name(text->module, strchr(text->module, '\0'));
}

void java_name(const struct method_text *text, char *out, size_t size)
{
	/* Cutting could split a character. */
	if ((size_t)snprintf(out, size, "%s.%s", simple_class(text), text->name) >= size)
		snprintf(out, size, "%s", text->name);
}

/* Returns what follows the type's descriptor. One that makes no sense is printed as it is. */
static const char *print_type(FILE *out, const char *descriptor, const char *end)
{
	static const char letters[] = "ZBCSIJFD";
	static const char *const primitives[] = { "boolean", "byte", "char",  "short",
						  "int",     "long", "float", "double" };
	size_t dimensions = strspn(descriptor, "[");
	const char *at = descriptor + dimensions, *letter = strchr(letters, *at);
	const char *last = letter ? at : *at == 'L' ? memchr(at, ';', (size_t)(end - at)) : NULL;

	if (!last) {
		fwrite(descriptor, 1, (size_t)(end - descriptor), out);
		return end;
	}

	const char *name = letter ? primitives[letter - letters] : java_simple_name(at + 1, last);

	fwrite(name, 1, letter ? strlen(name) : (size_t)(last - name), out);
	while (dimensions--)
		fputs("[]", out);
	return last + 1;
}

void java_print_parameters(FILE *out, const struct method_text *text)
{
	const char *first = text->signature + (text->signature[0] == '('),
		   *end = strrchr(text->signature, ')');

	fputc('(', out);
	for (const char *at = first; at < end; at = print_type(out, at, end))
		fputs(at > first ? ", " : "", out);
	fputc(')', out);
}

void java_print_package(FILE *out, const struct method_text *text)
{
	const char *class_name = simple_class(text);

	if (class_name == text->module)
		return;
	fputs("  [", out);
	for (const char *at = text->module; at + 1 < class_name; at++)
		fputc(*at == '/' ? '.' : *at, out);
	fputc(']', out);
}
