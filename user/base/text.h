/* Text helpers. Names come from untrusted files, so they are escaped before they are shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/*
 * Copies `text` with control characters, direction overrides and bytes that are not UTF-8 spelled
 * as \xNN. What does not fit is cut between characters. Escaping twice changes nothing more.
 * Returns the length written.
 */
size_t text_escape(const char *text, char *out, size_t size);
void text_print(FILE *stream, const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Collects the few candidates nearest to a mistyped word. */
#define NEAR_NAMES 3
struct near_names {
	const char *word;
	size_t count;
	struct near_name {
		char name[96];
		size_t distance;
	} best[NEAR_NAMES];
};

void near_names_offer(struct near_names *near, const char *candidate);
/* "a, b or c"; false if nothing was near. */
bool near_names_list(const struct near_names *near, char *out, size_t size);

static inline const char *plural(unsigned long long count)
{
	return count == 1 ? "" : "s";
}

/*
 * For output with a number on every line, where printf() would take most of the time. Returns the
 * end.
 */
static inline char *put_decimal(char *at, uint64_t value, int least_digits)
{
	char digits[20];
	int count = 0;

	for (; value || count < least_digits; value /= 10)
		digits[count++] = (char)('0' + value % 10);
	while (count)
		*at++ = digits[--count];
	return at;
}
