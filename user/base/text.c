#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	bool surrogate = code >= 0xd800 && code <= 0xdfff;

	return !control && !moves_text && !surrogate && code <= 0x10ffff;
}

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (text[0] < 0x80)
		return is_printable(text[0]);
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	uint32_t code = text[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= smallest[length] && is_printable(code) ? length : 0;
}

/* Escapes as much as fits and advances `*text` past it. */
static size_t escape_some(const char **text, char *out, size_t size)
{
	const unsigned char *at = (const unsigned char *)*text;
	size_t used = 0;

	while (*at) {
		size_t length = printable_length(at);

		if (used + (length ? length : 4) >= size)
			break;
		if (length) {
			memcpy(out + used, at, length);
			used += length;
			at += length;
		} else {
			used += (size_t)snprintf(out + used, 5, "\\x%02x", *at++);
		}
	}
	out[used] = '\0';
	*text = (const char *)at;
	return used;
}

size_t text_escape(const char *text, char *out, size_t size)
{
	return escape_some(&text, out, size);
}

void text_print(FILE *stream, const char *text)
{
	char piece[256];

	while (*text)
		fwrite(piece, 1, escape_some(&text, piece, sizeof(piece)), stream);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

#define LONGEST_COMPARED sizeof(((struct near_name *)0)->name)

/* Levenshtein distance, ignoring case. `b` is shorter than LONGEST_COMPARED. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[LONGEST_COMPARED], length = strlen(b);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i]; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool same =
				tolower((unsigned char)a[i]) == tolower((unsigned char)b[j - 1]);
			size_t best = MIN(diagonal + !same, MIN(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}

void near_names_offer(struct near_names *near, const char *candidate)
{
	size_t word_length = strlen(near->word);

	if (strlen(candidate) >= LONGEST_COMPARED || word_length >= LONGEST_COMPARED)
		return;

	size_t distance = edit_distance(near->word, candidate);
	bool contains_word = word_length >= 3 && strcasestr(candidate, near->word);

	if (distance > 1 + word_length / 4 && !contains_word)
		return;

	size_t place = 0;

	for (; place < near->count && near->best[place].distance <= distance; place++)
		if (strcmp(near->best[place].name, candidate) == 0)
			return;
	if (place == NEAR_NAMES)
		return;
	near->count = MIN(near->count + 1, NEAR_NAMES);
	memmove(&near->best[place + 1], &near->best[place],
		(near->count - 1 - place) * sizeof(near->best[0]));
	near->best[place].distance = distance;
	snprintf(near->best[place].name, LONGEST_COMPARED, "%s", candidate);
}

bool near_names_list(const struct near_names *near, char *out, size_t size)
{
	size_t used = 0;

	out[0] = '\0';
	for (size_t i = 0; i < near->count && used < size; i++) {
		const char *separator = i == 0 ? "" : i + 1 == near->count ? " or " : ", ";

		used += (size_t)snprintf(out + used, size - used, "%s%s", separator,
					 near->best[i].name);
	}
	return near->count > 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) &&
	       strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}
