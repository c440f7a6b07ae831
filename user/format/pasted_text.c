/* Finds a trace in text: Base64 on its own, or after its label in an ANR report. */
#include <string.h>

#include "base/base64.h"
#include "base/error.h"
#include "base/text.h"
#include "format/reader.h"
#include "format/v2.h"

#define LABEL "LongRunningMethods:"
#define BLANKS " \t\r\n\"'`>"
#define LONGEST_TEXT (256U << 20)
#define BYTES_AT_ONCE (256U << 10)
/* No program wraps Base64 narrower than this, so a shorter line is the string's last. */
#define NARROWEST_WRAP 32
/* A shorter string cannot hold an event, and may be an ordinary word. */
#define SHORTEST_STRING 20

struct text {
	VEC(char) bytes;
};

/* UTF-16, as PowerShell saves it, is cut down to the low bytes. Leaves the text empty if it is
 * binary. */
static int read_text(struct source *source, struct text *text)
{
	struct cursor bytes;

	TRY(vec_reserve(&text->bytes, 1));
	TRY(source_view(source, 0, strlen(LABEL), &bytes));

	bool has_zero = memchr(bytes.at, '\0', cursor_left(&bytes));
	uint64_t mark = cursor_unsigned(&bytes, 2);
	size_t step = mark == 0xfeff || mark == 0xfffe ? 2 : 1;

	if (step == 1 && has_zero)
		return 0;
	for (uint64_t offset = step == 2 ? 2 + (mark == 0xfffe) : 0;; offset += BYTES_AT_ONCE) {
		TRY(source_view(source, offset, BYTES_AT_ONCE, &bytes));
		TRY(vec_reserve(&text->bytes, text->bytes.count + cursor_left(&bytes) + 1));
		for (size_t i = 0; i < cursor_left(&bytes); i += step)
			text->bytes.items[text->bytes.count++] = (char)bytes.at[i];
		if (cursor_left(&bytes) < BYTES_AT_ONCE)
			return 0;
		if (text->bytes.count + BYTES_AT_ONCE >= LONGEST_TEXT)
			return fail(EFBIG,
				    "%s is no trace, and is over the limit of 256 MiB for text "
				    "that holds one; cut out its " LABEL " line",
				    source->name);
	}
}

/* Editors and chat programs put in no-break and zero-width spaces. */
static const char *skip_blanks(const char *at, const char *blanks)
{
	static const char *const wide[] = { "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b" };

	for (const char *before = NULL; at != before;) {
		before = at;
		at += strspn(at, blanks);
		for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
			at += strncmp(at, wide[i], strlen(wide[i])) == 0 ? strlen(wide[i]) : 0;
	}
	return at;
}

static bool is_whole_line(const char *at)
{
	at = skip_blanks(at + strspn(at, BASE64_ALPHABET "="), " \t\"'`");
	return !*at || *at == '\r' || *at == '\n';
}

/* In a report, what follows the string must not be taken for more of it. The label shortens the
 * first line. */
static bool goes_on(const char *end, const char *next, size_t length, bool is_first)
{
	const char *line_end = memchr(end, '\n', (size_t)(next - end));

	return (is_first || length >= NARROWEST_WRAP) && is_whole_line(next) &&
	       !(line_end && memchr(line_end + 1, '\n', (size_t)(next - line_end - 1)));
}

static void decode(const char *at, bool is_alone, FILE *out)
{
	struct base64 decoder = { .out = out };

	for (size_t length, lines = 0; (length = strspn(at, BASE64_ALPHABET)); lines++) {
		const char *end = at + length;

		base64_decode(&decoder, at, end);
		at = skip_blanks(end, BLANKS);
		if (!is_alone && !goes_on(end, at, length, !lines))
			return;
	}
}

/* Whether the Base64 decodes to a first byte of 2 or 3, the tags that begin a dump. */
static bool begins_dump(const char *at)
{
	return at[0] == 'A' && at[1] && strchr(strchr(BASE64_ALPHABET, 'g'), at[1]);
}

/* The first label that has something after it. */
static const char *find_labelled(struct trace_file *file, const struct text *text, bool *has_label)
{
	const char *end = text->bytes.items + text->bytes.count, *found = NULL;

	for (const char *at = text->bytes.items;
	     (at = memmem(at, (size_t)(end - at), LABEL, strlen(LABEL)));) {
		const char *start = skip_blanks(at += strlen(LABEL), " \t\"'`"),
			   *below = skip_blanks(start, BLANKS);

		*has_label = true;
		start = begins_dump(below) && is_whole_line(below) &&
					strspn(below, BASE64_ALPHABET) >= SHORTEST_STRING
				? below
				: start;
		if (!begins_dump(start) && *start != V2_ENTRIES && *start != V2_SUMMARY)
			continue;
		if (found)
			reader_remark(file, "has several " LABEL " strings; using the first");
		found = found ?: start;
	}
	return found;
}

/* The three prefixes are the Base64 of "SLOW", "*version" and a gzip header. */
static bool begins_trace(const char *at)
{
	return strspn(at, BASE64_ALPHABET) >= SHORTEST_STRING &&
	       (begins_dump(at) || text_starts_with(at, "U0xPV") || text_starts_with(at, "KnZlc") ||
		text_starts_with(at, "H4sI"));
}

int pasted_text_unwrap(struct trace_file *file)
{
	AUTO_VEC struct text text = { 0 };
	AUTO_FCLOSE FILE *out = NULL;
	bool has_label = false;

	TRY(read_text(&file->source, &text));

	const char *start = find_labelled(file, &text, &has_label),
		   *first = skip_blanks(text.bytes.items, BLANKS);

	if (has_label && !start)
		return fail(EBADMSG,
			    "the " LABEL " line in %s is empty, as when that tracing is off; take "
			    "a report from a device that has it on",
			    file->source.name);
	if (!start && !begins_trace(first))
		return 0;
	TRY(temporary_file(&out));
	file->is_in_text = start && *start != 'A';
	if (file->is_in_text)
		fwrite(start, 1, text.bytes.count - (size_t)(start - text.bytes.items), out);
	else
		decode(start ?: first, !start, out);
	TRY(source_replace(&file->source, TAKE(out)));
	return 1;
}
