#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "base/vec.h"

Test(units, times_are_read_as_people_type_them)
{
	static const struct {
		const char *text;
		uint64_t ns;
	} cases[] = {
		{ "2s", 2 * SECOND },
		{ "2", 2 * SECOND },
		{ "2 s", 2 * SECOND },
		{ " 2\u00a0s\r\n", 2 * SECOND },
		{ "1.5S", 1500 * MILLISECOND },
		{ ".5", 500 * MILLISECOND },
		{ "500ms", 500 * MILLISECOND },
		{ "250us", 250000 },
		{ "250\u00b5s", 250000 },
		{ "250\u03bcs", 250000 },
		{ "0.1ms", 100000 },
		{ "5m", 300 * SECOND },
		{ "1m30s", 90 * SECOND },
		{ "2 Seconds", 2 * SECOND },
		{ "7ns", 7 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t ns = 0;

		cr_expect_eq(units_parse_duration(cases[i].text, &ns), 0, "%s", cases[i].text);
		cr_expect_eq(ns, cases[i].ns, "%s", cases[i].text);
	}
}

Test(units, what_is_not_a_time_is_refused)
{
	static const char *const cases[] = {
		"",    "s",   "-1s",   "1,5s", "2x",   "1e3", "0x10",
		"nan", "inf", "1.2.3", "1s1s", "1m30", "2 3", "99999999999999999999s",
		"."
	};
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_expect_lt(units_parse_duration(cases[i], &ns), 0, "%s", cases[i]);
}

Test(units, a_bare_threshold_needs_a_unit_unless_it_is_zero)
{
	uint64_t ns = 1;

	cr_assert_lt(units_parse_threshold("5", &ns), 0);
	cr_assert_str_eq(error_message(), "'5' needs a unit; write 5us, 5ms or 5s");
	cr_assert_eq(units_parse_threshold("0", &ns), 0);
	cr_assert_eq(ns, 0);
}

Test(units, sizes_and_percentages)
{
	uint64_t size;
	double share;

	cr_assert(units_parse_size("64k", &size) == 0 && size == 65536);
	cr_assert(units_parse_size("1GiB", &size) == 0 && size == 1U << 30);
	cr_assert(units_parse_size("1.5 MB", &size) == 0 && size == 1500000);
	cr_assert_lt(units_parse_size("1.5", &size), 0);
	cr_assert(units_parse_percent("5%", &share) == 0 && share == 0.05);
	cr_assert(units_parse_percent("2.5", &share) == 0 && share == 0.025);
	cr_assert_lt(units_parse_percent("0", &share), 0);
	cr_assert_lt(units_parse_percent("101%", &share), 0);
}

Test(units, a_printed_time_is_never_rounded_up)
{
	cr_assert_str_eq(TIME_TEXT(0), "0 ns");
	cr_assert_str_eq(TIME_TEXT(999999), "999.9 us");
	cr_assert_str_eq(TIME_TEXT(MILLISECOND), "1 ms");
	cr_assert_str_eq(TIME_TEXT(1050000), "1.05 ms");
	cr_assert_str_eq(TIME_TEXT(12345678), "12.34 ms");
	cr_assert_str_eq(TIME_TEXT(7200 * SECOND), "7200 s");
}
