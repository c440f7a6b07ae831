#pragma once

/* Longer names are cut. Perfetto keeps 2,047 bytes of a slice's whole name. */
#define FUNCTION_NAME_SIZE 1024
#define SIGNATURE_SIZE 512

struct function_name {
	char name[FUNCTION_NAME_SIZE];	/* without parameters */
	char signature[SIGNATURE_SIZE]; /* "(int, char const*) const", or "()" where unknown */
};

/* Reads C++ and Rust symbols. Any other is its own name. */
void demangle(const char *symbol, struct function_name *out);
