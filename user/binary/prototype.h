/* A function's parameters and result, as far as DWARF says which register holds each. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_PARAMETERS 12

enum type_kind {
	TYPE_VOID,
	TYPE_SIGNED,
	TYPE_UNSIGNED,
	TYPE_BOOLEAN,
	TYPE_POINTER,
	TYPE_STRING,
	TYPE_FLOAT,	/* in a register that BPF cannot read */
	TYPE_AGGREGATE, /* or anything else that takes an unknown number of registers */
};

struct value_type {
	enum type_kind kind;
	unsigned size;
};

struct parameter {
	char name[32];
	struct value_type type;
	unsigned index; /* among the integer registers */
};

struct prototype {
	bool is_known;
	bool has_more; /* parameters, whose places are not known */
	size_t count;
	struct parameter parameters[MAX_PARAMETERS];
	struct value_type result;
};

/* `unit` may be NULL. */
void prototype_read(Dwarf_Die *unit, uint64_t address, struct prototype *prototype);
/* A bit for each value of struct call_arguments that is a string. `prototype` may be NULL. */
uint16_t prototype_strings(const struct prototype *prototype);
