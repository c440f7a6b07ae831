#include "binary/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <libiberty/demangle.h>

struct text_buffer {
	char *text;
	size_t size, used;
	jmp_buf full;
};

static void append(const char *piece, size_t length, void *opaque)
{
	struct text_buffer *buffer = opaque;

	length = MIN(length, buffer->size - 1 - buffer->used);
	memcpy(buffer->text + buffer->used, piece, length);
	buffer->used += length;
	buffer->text[buffer->used] = '\0';
	/* Back references let a short symbol stand for terabytes, which would all be produced. */
	if (buffer->used == buffer->size - 1)
		longjmp(buffer->full, 1);
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static bool run(demangler *demangle_with, const char *symbol, int options, char *out, size_t size)
{
	struct text_buffer buffer = { .text = out, .size = size };

	out[0] = '\0';
	if (setjmp(buffer.full))
		return true;
	return demangle_with(symbol, options, append, &buffer) && buffer.used;
}

/* The parameters are what the full form has after the name. */
static void find_signature(const char *symbol, struct function_name *out)
{
	char full[FUNCTION_NAME_SIZE + SIGNATURE_SIZE];
	size_t length = strlen(out->name);

	if (!run(cplus_demangle_v3_callback, symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, full,
		 sizeof(full)))
		return;
	for (const char *at = full; (at = strstr(at, out->name)); at++) {
		if (at[length] == '(') {
			snprintf(out->signature, sizeof(out->signature), "%s", at + length);
			return;
		}
	}
}

static void demangle_plain(const char *symbol, struct function_name *out)
{
	bool may_be_mangled = symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');

	snprintf(out->signature, sizeof(out->signature), "()");
	/* Rust first: its legacy names are valid C++ names too. */
	if (may_be_mangled && run(rust_demangle_callback, symbol, 0, out->name, sizeof(out->name)))
		return;
	if (may_be_mangled &&
	    run(cplus_demangle_v3_callback, symbol, DMGL_ANSI, out->name, sizeof(out->name)))
		find_signature(symbol, out);
	else
		snprintf(out->name, sizeof(out->name), "%s", symbol);
}

/* The demanglers know nothing of the linker's "@VERSION". */
void demangle(const char *symbol, struct function_name *out)
{
	const char *version = symbol[0] == '_' ? strchr(symbol, '@') : NULL;
	char plain[FUNCTION_NAME_SIZE];

	if (!version) {
		demangle_plain(symbol, out);
		return;
	}
	snprintf(plain, sizeof(plain), "%.*s", (int)(version - symbol), symbol);
	demangle_plain(plain, out);

	size_t length = strlen(out->name);

	snprintf(out->name + length, sizeof(out->name) - length, "%s", version);
}
