#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* Sums and differences of such values cannot overflow. */
#define LARGEST 0x1p62L

struct unit {
	const char *spellings; /* separated by spaces */
	uint64_t factor;
};

static const struct unit time_units[] = {
	{ "ns nsec nsecs nanosecond nanoseconds", 1 },
	{ "us \u00b5s \u03bcs usec usecs microsecond microseconds", MICROSECOND },
	{ "ms msec msecs millisecond milliseconds", MILLISECOND },
	{ "s sec secs second seconds", SECOND },
	{ "m min mins minute minutes", 60 * SECOND },
	{ "h hr hrs hour hours", 3600 * SECOND },
	{ "d day days", 86400 * SECOND },
	{ NULL, 0 },
};

static const struct unit size_units[] = {
	{ "b", 1 },
	{ "k ki kib", 1U << 10 },
	{ "m mi mib", 1U << 20 },
	{ "g gi gib", 1U << 30 },
	{ "kb", 1000 },
	{ "mb", 1000000 },
	{ "gb", 1000000000 },
	{ NULL, 0 },
};

static const struct unit percent_units[] = { { "% percent", 1 }, { NULL, 0 } };

/* The length of the blank at `at`. Text pasted from a page brings no-break spaces. */
static size_t blank_length(const char *at)
{
	if (text_starts_with(at, "\u00a0"))
		return 2;
	if (text_starts_with(at, "\u202f"))
		return 3;
	return isspace((unsigned char)*at) ? 1 : 0;
}

static void skip_blanks(const char **at)
{
	while (blank_length(*at))
		*at += blank_length(*at);
}

static bool read_number(const char **at, long double *number)
{
	long double digits = 0, divisor = 1;
	bool in_fraction = false, any = false;

	for (;; (*at)++) {
		if (**at == '.' && !in_fraction) {
			in_fraction = true;
		} else if (isdigit((unsigned char)**at)) {
			digits = digits * 10 + (**at - '0');
			divisor *= in_fraction ? 10 : 1;
			any = true;
		} else {
			*number = digits / divisor;
			return any;
		}
	}
}

static bool is_spelled(const struct unit *unit, const char *word, size_t length)
{
	for (const char *at = unit->spellings; *at; at += strspn(at, " ")) {
		size_t spelling_length = strcspn(at, " ");

		if (spelling_length == length && strncasecmp(at, word, length) == 0)
			return true;
		at += spelling_length;
	}
	return false;
}

static const struct unit *read_unit(const char **at, const struct unit *units)
{
	const char *word = *at;

	while (**at && !isdigit((unsigned char)**at) && !blank_length(*at))
		(*at)++;
	for (; units->spellings; units++)
		if (is_spelled(units, word, (size_t)(*at - word)))
			return units;
	return NULL;
}

/* A lone number, or a sum of numbers with units that get smaller, as in "1m30s". */
static bool read_quantity(const char *at, const struct unit *units, long double *total, bool *bare)
{
	const struct unit *previous = NULL;

	*total = 0;
	skip_blanks(&at);
	do {
		long double number;

		if (!read_number(&at, &number))
			return false;
		skip_blanks(&at);
		*bare = !*at;
		if (*bare) {
			*total = number;
			return !previous;
		}

		const struct unit *unit = read_unit(&at, units);

		if (!unit || (previous && unit->factor >= previous->factor))
			return false;
		previous = unit;
		*total += number * unit->factor;
		skip_blanks(&at);
	} while (*at);
	return true;
}

static int to_integer(const char *text, long double value, uint64_t *integer)
{
	if (!(value < LARGEST))
		return fail(ERANGE, "'%s' is too large; give a smaller value", text);
	*integer = (uint64_t)(value + 0.5L);
	return 0;
}

static int parse_time(const char *text, bool bare_is_seconds, uint64_t *ns)
{
	long double value;
	bool bare;

	if (!read_quantity(text, time_units, &value, &bare))
		return fail(EINVAL, "'%s' is not a time; write it like 2s, 1.5s, 500ms or 250us",
			    text);
	if (bare && !bare_is_seconds && value != 0)
		return fail(EINVAL, "'%s' needs a unit; write %Lgus, %Lgms or %Lgs", text, value,
			    value, value);
	return to_integer(text, bare ? value * SECOND : value, ns);
}

int units_parse_duration(const char *text, uint64_t *ns)
{
	return parse_time(text, true, ns);
}

int units_parse_threshold(const char *text, uint64_t *ns)
{
	return parse_time(text, false, ns);
}

int units_parse_percent(const char *text, double *share)
{
	long double value;
	bool bare;

	if (!read_quantity(text, percent_units, &value, &bare) || !(value > 0 && value <= 100))
		return fail(
			EINVAL,
			"'%s' is not a percentage above 0 and up to 100; write it like 5 or 2.5%%",
			text);
	*share = (double)(value / 100);
	return 0;
}

int units_parse_size(const char *text, uint64_t *size)
{
	long double value;
	bool bare;

	if (!read_quantity(text, size_units, &value, &bare) ||
	    (bare && value < LARGEST && value != (uint64_t)value))
		return fail(EINVAL, "'%s' is not a size; write it like 4096, 64k or 1GiB", text);
	return to_integer(text, value, size);
}

struct units_text units_format_time(uint64_t ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s" };
	struct units_text out;
	uint64_t unit = 1;
	int scale = 0;

	for (; scale < 3 && ns >= unit * 1000; scale++)
		unit *= 1000;

	uint64_t whole = ns / unit, thousandths = ns % unit * 1000 / unit;
	int decimals = whole < 10 ? 3 : whole < 100 ? 2 : 1;
	char fraction[8];

	snprintf(fraction, sizeof(fraction), ".%03u", (unsigned)thousandths % 1000);
	while (decimals > 0 && fraction[decimals] == '0')
		decimals--;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 "%.*s %s", whole,
		 decimals ? decimals + 1 : 0, fraction, names[scale]);
	return out;
}
