#include "binary/go_types.h"

#include <string.h>

#define WORD sizeof(uint64_t)
/* A field is a pointer to its name, a pointer to its type, and its offset. */
#define FIELD_SIZE (3 * WORD)
#define MAX_FIELDS 128
/* In the type of a structure, the slice of its fields. */
#define TYPE_FIELDS 56
#define MAX_NAME 64
/* A name is a byte of flags, a byte of length, and the text. */
#define NAME_HEADER 2
#define MAX_CANDIDATES 16

static bool has_bytes(struct elf_file *file, uint64_t address, const char *text, size_t length)
{
	size_t available;
	const uint8_t *bytes = elf_file_bytes(file, address, &available);

	return bytes && available >= length && memcmp(bytes, text, length) == 0;
}

static bool is_named(const struct pointers *pointers, uint64_t field, const char *name)
{
	uint64_t address = pointers_read(pointers, field);

	return address && elf_file_number(pointers->file, address + 1, 1) == strlen(name) &&
	       has_bytes(pointers->file, address + NAME_HEADER, name, strlen(name));
}

/* The first place from `from` on with those bytes, or 0. On arm64 constants share the code's
 * segment. */
static uint64_t find_bytes(struct elf_file *file, uint64_t from, const void *wanted, size_t length)
{
	vec_for_each(segment, &file->segments) {
		uint64_t start = MAX(from, segment->address);
		size_t size = 0;
		const uint8_t *bytes = start - segment->address < segment->size
					       ? elf_file_bytes(file, start, &size)
					       : NULL;
		const uint8_t *found = bytes ? memmem(bytes, size, wanted, length) : NULL;

		if (found)
			return start + (uint64_t)(found - bytes);
	}
	return 0;
}

/* The first pointer to `target` from `from` on, or 0. */
static uint64_t find_pointer(const struct pointers *pointers, uint64_t from, uint64_t target)
{
	vec_for_each(pointer, &pointers->relocated)
		if (pointer->address >= from && pointer->value == target)
			return pointer->address;
	return find_bytes(pointers->file, from, &target, sizeof(target));
}

/* Offsets rise through a structure, and its first field is at 0. */
struct go_field go_field_sibling(struct go_field field, const char *name)
{
	struct go_field at = field;

	for (int i = 0; i < MAX_FIELDS && at.address && go_field_offset(at); i++)
		at.address -= FIELD_SIZE;
	for (uint64_t i = 0, last = 0; i < MAX_FIELDS && field.address; i++) {
		if (go_field_offset(at) < last)
			break;
		if (is_named(field.pointers, at.address, name))
			return at;
		last = go_field_offset(at);
		at.address += FIELD_SIZE;
	}
	return (struct go_field){ field.pointers, 0 };
}

static struct go_field find_user_of_name(const struct pointers *pointers, uint64_t name,
					 const char *sibling)
{
	struct go_field field = { pointers, 0 };

	for (int i = 0; i < MAX_CANDIDATES; i++) {
		field.address = find_pointer(pointers, field.address + 1, name);
		if (!field.address || go_field_sibling(field, sibling).address)
			return field;
	}
	return (struct go_field){ pointers, 0 };
}

struct go_field go_field_find(const struct pointers *pointers, const char *name,
			      const char *sibling)
{
	char encoded[NAME_HEADER + MAX_NAME] = { 0, (char)strlen(name) };
	struct go_field field = { pointers, 0 };
	uint64_t at = 0;

	snprintf(encoded + NAME_HEADER, MAX_NAME, "%s", name);
	for (int i = 0; i < MAX_CANDIDATES && !field.address; i++) {
		at = find_bytes(pointers->file, at + 1, encoded, NAME_HEADER + strlen(name));
		if (!at)
			break;
		field = find_user_of_name(pointers, at, sibling);
	}
	return field;
}

struct go_field go_field_inside(struct go_field field, const char *name)
{
	uint64_t type = field.address ? pointers_read(field.pointers, field.address + WORD) : 0;

	field.address = type ? pointers_read(field.pointers, type + TYPE_FIELDS) : 0;
	return go_field_sibling(field, name);
}

uint64_t go_field_offset(struct go_field field)
{
	return elf_file_number(field.pointers->file, field.address + 2 * WORD, WORD);
}

uint64_t go_strings_find(const struct pointers *pointers, const char *second)
{
	struct elf_file *file = pointers->file;
	uint64_t text = 0;

	for (int i = 0; i < MAX_CANDIDATES; i++) {
		text = find_bytes(file, text + 1, second, strlen(second));

		uint64_t header = text ? find_pointer(pointers, 0, text) : 0;

		if (!text)
			break;
		if (header && elf_file_number(file, header + WORD, WORD) == strlen(second) &&
		    !elf_file_number(file, header - WORD, WORD))
			return header - 2 * WORD;
	}
	return 0;
}

bool go_string_read(const struct pointers *pointers, uint64_t address, char *out, size_t size)
{
	uint64_t length = elf_file_number(pointers->file, address + WORD, WORD);
	size_t available;
	const uint8_t *bytes =
		elf_file_bytes(pointers->file, pointers_read(pointers, address), &available);

	if (!bytes || !length || length >= size || length > available)
		return false;
	snprintf(out, size, "%.*s", (int)length, (const char *)bytes);
	return true;
}
