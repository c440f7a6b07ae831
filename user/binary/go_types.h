/* The descriptions of types that Go keeps for reflection, and its constant strings. */
#pragma once

#include "binary/pointers.h"

/* Where a field of a structure is described. Its siblings are before and after it. */
struct go_field {
	const struct pointers *pointers;
	uint64_t address; /* 0 for none */
};

/* A field of that name, in a structure that also has `sibling`. */
struct go_field go_field_find(const struct pointers *pointers, const char *name,
			      const char *sibling);
struct go_field go_field_sibling(struct go_field field, const char *name);
/* A field of the structure that `field` is. */
struct go_field go_field_inside(struct go_field field, const char *name);
/* As Go has it from 1.19 on. */
uint64_t go_field_offset(struct go_field field);

/* The array of strings that begins with an empty one and then `second`, or 0. */
uint64_t go_strings_find(const struct pointers *pointers, const char *second);
/* False if there is no string at the address, or it does not fit. */
bool go_string_read(const struct pointers *pointers, uint64_t address, char *out, size_t size);
