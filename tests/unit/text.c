#include <criterion/criterion.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "random.h"

static const char *escaped(const char *text, size_t size)
{
	static char out[256];

	text_escape(text, out, size);
	return out;
}

Test(text, whatever_could_act_on_a_terminal_is_spelled_out)
{
	cr_assert_str_eq(escaped("caf\u00e9 \U0001f600", 256), "caf\u00e9 \U0001f600");
	cr_assert_str_eq(escaped("a\tb\n\033[2J", 256), "a\\x09b\\x0a\\x1b[2J");
	cr_assert_str_eq(escaped("\xc2\x9b", 256), "\\xc2\\x9b");
	cr_assert_str_eq(escaped("\xe2\x80\xae", 256), "\\xe2\\x80\\xae");
	cr_assert_str_eq(escaped("\xc0\xaf\xed\xa0\x80\xff", 256),
			 "\\xc0\\xaf\\xed\\xa0\\x80\\xff");
	cr_assert_str_eq(escaped("a\u00e9", 3), "a");
}

Test(text, escaping_twice_changes_nothing_more)
{
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		char raw[16] = "", once[80];

		for (size_t i = 0; i < sizeof(raw) - 1; i++)
			raw[i] = (char)(1 + random_below(&seed, 255));
		text_escape(raw, once, sizeof(once));
		cr_assert_str_eq(escaped(once, 256), once);
	}
}

Test(text, near_names_come_nearest_first)
{
	struct near_names near = { .word = "keyscomand" };
	char list[200];

	near_names_offer(&near, "main");
	cr_assert_not(near_names_list(&near, list, sizeof(list)));
	near_names_offer(&near, "hkeysCommand");
	near_names_offer(&near, "keysCommand");
	near_names_offer(&near, "keysCommand");
	cr_assert(near_names_list(&near, list, sizeof(list)));
	cr_assert_str_eq(list, "keysCommand or hkeysCommand");
}

static void expect_demangled(const char *symbol, const char *name, const char *signature)
{
	struct function_name out;

	demangle(symbol, &out);
	cr_expect_str_eq(out.name, name);
	cr_expect_str_eq(out.signature, signature);
}

Test(text, symbols_split_into_a_name_and_parameters)
{
	expect_demangled("main", "main", "()");
	expect_demangled("_Zbroken", "_Zbroken", "()");
	expect_demangled("_ZNK2db5Table4findEPKci", "db::Table::find", "(char const*, int) const");
	expect_demangled("_Z5twiceIiET_S0_", "twice<int>", "(int)");
	expect_demangled("_ZN3FooclEi", "Foo::operator()", "(int)");
	expect_demangled("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "()");
	expect_demangled("_RNvCs1234_7mycrate3foo", "mycrate::foo", "()");
}
