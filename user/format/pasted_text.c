/* Finds a trace in text: Base64 on its own, or after its label in an ANR report. */
#include <string.h>

#include "base/base64.h"
#include "base/error.h"
#include "format/reader.h"

#define LABEL "LongRunningMethods:"
#define BLANKS " \t\r\n\"'`>"
#define LONGEST_TEXT (256U << 20)
/* No one wraps narrower, so a shorter line was the last. */
#define NARROWEST_WRAP 32

struct text {
	VEC(char) bytes;
};

/* UTF-16, as PowerShell saves it, is cut down to ASCII. */
static int read_text(struct source *source, struct text *text)
{
	struct cursor bytes;

	TRY(source_view(source, 0, 2, &bytes));

	uint64_t mark = cursor_unsigned(&bytes, 2);
	size_t step = mark == 0xfeff || mark == 0xfffe ? 2 : 1;

	for (uint64_t offset = step == 2 ? 2 + (mark == 0xfffe) : 0;; offset += LARGEST_VIEW) {
		TRY(source_view(source, offset, LARGEST_VIEW, &bytes));
		TRY(vec_reserve(&text->bytes, text->bytes.count + cursor_left(&bytes) + 1));
		for (size_t i = 0; i < cursor_left(&bytes); i += step)
			text->bytes.items[text->bytes.count++] = (char)bytes.at[i];
		if (cursor_left(&bytes) < LARGEST_VIEW)
			return 0;
		if (offset >= LONGEST_TEXT)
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

/* In a report, what follows the string must not be taken for more of it. */
static void decode(const char *at, bool is_alone, FILE *out)
{
	uint32_t bits = 0, bit_count = 0;

	for (bool is_first = true;; is_first = false) {
		size_t length = strspn(at, BASE64_ALPHABET);

		for (const char *end = at + length; at < end; at++) {
			bits = bits << 6 |
			       (uint32_t)(strchr(BASE64_ALPHABET, *at) - BASE64_ALPHABET);
			if ((bit_count += 6) >= 8)
				fputc((int)(bits >> (bit_count -= 8) & 0xff), out);
		}

		const char *next = skip_blanks(at, BLANKS);
		const char *line_end = memchr(at, '\n', (size_t)(next - at));

		if (next == at || !length ||
		    (!is_alone &&
		     ((length < NARROWEST_WRAP && !is_first) || !is_whole_line(next) ||
		      (line_end && memchr(line_end + 1, '\n', (size_t)(next - line_end - 1))))))
			return;
		at = next;
	}
}

/* The first label that has something after it. */
static const char *find_labelled(struct trace_file *file, const struct text *text, bool *has_label)
{
	const char *end = text->bytes.items + text->bytes.count, *found = NULL;

	for (const char *at = text->bytes.items;
	     (at = memmem(at, (size_t)(end - at), LABEL, strlen(LABEL)));) {
		const char *start = skip_blanks(at += strlen(LABEL), " \t"),
			   *below = skip_blanks(start, BLANKS);

		*has_label = true;
		start = *below == 'A' && is_whole_line(below) &&
					strspn(below, BASE64_ALPHABET) >= 20
				? below
				: start;
		if (*start != 'A' && *start != 2 && *start != 3)
			continue;
		if (found)
			reader_remark(file, "has several " LABEL " strings; using the first");
		found = found ?: start;
	}
	return found;
}

/* What a dump, "SLOW" and "*version" begin with in Base64. */
static bool begins_trace(const char *at)
{
	return (*at == 'A' && at[1] >= 'g') ||
	       (*at == 'A' && at[1] && strchr("0123456789+/", at[1])) ||
	       strncmp(at, "U0xPV", 5) == 0 || strncmp(at, "KnZlc", 5) == 0;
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
	if (!start && !(begins_trace(first) && is_whole_line(first)))
		return 0;
	TRY(temporary_file(&out));
	file->is_in_text = start && *start != 'A';
	if (file->is_in_text)
		fwrite(start, 1, text.bytes.count - (size_t)(start - text.bytes.items), out);
	else
		decode(start ?: first, !start, out);
	if (fflush(out) != 0)
		return fail_temporary_file();
	source_replace(&file->source, TAKE(out));
	return 1;
}
