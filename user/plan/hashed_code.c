#include "plan/hashed_code.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "runtime/go.h"

static bool holds_text(const void *bytes, size_t size, const char *text)
{
	return bytes && memmem(bytes, size, text, strlen(text));
}

static bool go_fips_is_on(const struct elf_file *file, const struct invocation *invocation)
{
	static const char *const settings[] = GO_FIPS_SETTINGS;

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (invocation_may_match(invocation, settings[i]) ||
		    go_was_built_with(file, settings[i]))
			return true;
	return false;
}

static int add_between(struct address_ranges *found, uint64_t start, uint64_t end)
{
	if (!start || end < start)
		return vec_push(&found->list, ALL_ADDRESSES);
	return vec_push(&found->list, (struct address_range){ start, end - start });
}

static int find_go_module(struct elf_file *file, const struct invocation *invocation,
			  struct address_ranges *found)
{
	uint64_t start, end;

	if (!go_has_fips_module(file) || !go_fips_is_on(file, invocation))
		return 0;
	TRY(go_find_fips_code(file, &start, &end));
	return add_between(found, start, end);
}

/* By the end of its name, as a vendored copy gets a prefix. 0 if there is none. */
static uint64_t address_of(const struct symbol_table *table, const char *name)
{
	vec_for_each(label, &table->labels)
		if (text_ends_with(label->name, name))
			return label->address;
	vec_for_each(symbol, &table->symbols)
		if (text_ends_with(symbol->name, name))
			return symbol->address;
	return 0;
}

/* A static build keeps its constants among its code, so this holds for a stripped file too. */
static bool has_boringssl_check(struct module *module)
{
	vec_for_each(segment, &module->file.segments) {
		size_t size = 0;
		const uint8_t *bytes =
			segment->is_code ? elf_file_bytes(&module->file, segment->address, &size)
					 : NULL;

		if (holds_text(bytes, size, "FIPS integrity test"))
			return true;
	}
	return symbol_table_export(&module->symbols, "BORINGSSL_integrity_test");
}

/* The module's bounds are not known, but linkers put C before or after Go, not among it. */
static int add_all_but_go(const struct module *module, struct address_ranges *found)
{
	struct address_range go = go_code_range(module);
	uint64_t end = go.start + go.size;

	TRY(vec_push(&found->list, (struct address_range){ 0, go.start }));
	return vec_push(&found->list, (struct address_range){ end, UINT64_MAX - end });
}

/* BoringSSL and AWS-LC. */
static int find_boringssl_module(struct module *module, struct address_ranges *found)
{
	uint64_t start = address_of(&module->symbols, "BORINGSSL_bcm_text_start");

	if (start)
		return add_between(found, start,
				   address_of(&module->symbols, "BORINGSSL_bcm_text_end"));
	return has_boringssl_check(module) ? add_all_but_go(module, found) : 0;
}

/* wolfCrypt, and OpenSSL's FIPS Object Module, lie between two functions. */
static int find_bracketed_modules(const struct symbol_table *table, struct address_ranges *found)
{
	static const char *const brackets[][2] = { { "wolfCrypt_FIPS_first",
						     "wolfCrypt_FIPS_last" },
						   { "FIPS_text_start", "FIPS_text_end" } };

	for (size_t i = 0; i < ARRAY_SIZE(brackets); i++) {
		const struct symbol *first = symbol_table_named(table, brackets[i][0]);
		const struct symbol *last =
			first ? symbol_table_named(table, brackets[i][1]) : NULL;

		if (first)
			TRY(add_between(found, first->address,
					last ? last->address + last->size : 0));
	}
	return 0;
}

int hashed_code_find(struct module *module, const struct invocation *invocation,
		     struct address_ranges *found)
{
	TRY(find_go_module(&module->file, invocation, found));
	TRY(find_boringssl_module(module, found));
	return find_bracketed_modules(&module->symbols, found);
}
