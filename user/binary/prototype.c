#include "binary/prototype.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "request.h"

/* -1 if it has none. */
static int64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0
		       ? (int64_t)value
		       : -1;
}

/* Without its typedefs and qualifiers. */
static bool find_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       dwarf_peel_type(type, type) == 0;
}

/* Plain char is unsigned on arm64, but "unsigned char" means bytes everywhere. */
static bool is_character(Dwarf_Die *type)
{
	const char *name = dwarf_diename(type);

	return number_of(type, DW_AT_encoding) == DW_ATE_signed_char ||
	       (name && strcmp(name, "char") == 0);
}

static enum type_kind kind_of_encoding(int64_t encoding)
{
	switch (encoding) {
	case DW_ATE_signed:
	case DW_ATE_signed_char:
		return TYPE_SIGNED;
	case DW_ATE_unsigned:
	case DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		return TYPE_UNSIGNED;
	case DW_ATE_boolean:
		return TYPE_BOOLEAN;
	case DW_ATE_float:
		return TYPE_FLOAT;
	default:
		return TYPE_AGGREGATE;
	}
}

static struct value_type type_of(Dwarf_Die *die)
{
	Dwarf_Die type, target;

	if (!dwarf_hasattr_integrate(die, DW_AT_type))
		return (struct value_type){ TYPE_VOID, 0 };
	if (!find_type(die, &type))
		return (struct value_type){ TYPE_AGGREGATE, 0 };

	int tag = dwarf_tag(&type), size = dwarf_bytesize(&type);

	if (tag == DW_TAG_pointer_type && find_type(&type, &target) && is_character(&target))
		return (struct value_type){ TYPE_STRING, sizeof(uint64_t) };
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	    tag == DW_TAG_rvalue_reference_type)
		return (struct value_type){ TYPE_POINTER, sizeof(uint64_t) };
	if (tag == DW_TAG_enumeration_type && find_type(&type, &target))
		type = target;
	if (size <= 0 || size > (int)sizeof(uint64_t))
		return (struct value_type){ TYPE_AGGREGATE, 0 };
	return (struct value_type){ kind_of_encoding(number_of(&type, DW_AT_encoding)),
				    (unsigned)size };
}

static void read_parameters(Dwarf_Die *function, struct prototype *prototype)
{
	unsigned index = 0;
	Dwarf_Die child;

	for (int at = dwarf_child(function, &child); at == 0 && !prototype->has_more;
	     at = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		prototype->has_more = tag == DW_TAG_unspecified_parameters ||
				      tag == DW_TAG_GNU_formal_parameter_pack;
		if (tag != DW_TAG_formal_parameter)
			continue;

		struct parameter parameter = { .type = type_of(&child), .index = index };

		index += parameter.type.kind != TYPE_FLOAT;
		snprintf(parameter.name, sizeof(parameter.name), "%s", dwarf_diename(&child) ?: "");
		prototype->has_more =
			parameter.type.kind == TYPE_AGGREGATE || parameter.type.kind == TYPE_VOID ||
			index > INTEGER_ARGUMENTS || prototype->count == MAX_PARAMETERS;
		if (!prototype->has_more)
			prototype->parameters[prototype->count++] = parameter;
	}
}

/* In a static function, clang drops a parameter that is unused or constant, and keeps the name. */
static bool may_have_lost_parameters(Dwarf_Die *function)
{
	Dwarf_Die child;

	if (dwarf_hasattr_integrate(function, DW_AT_external))
		return false;
	for (int at = dwarf_child(function, &child); at == 0; at = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    !dwarf_hasattr(&child, DW_AT_location))
			return true;
	return false;
}

struct search {
	uint64_t address;
	struct prototype *prototype;
};

static int read_if_there(Dwarf_Die *function, void *context)
{
	const struct search *search = context;
	struct prototype *prototype = search->prototype;

	if (dwarf_haspc(function, search->address) != 1)
		return DWARF_CB_OK;
	prototype->result = type_of(function);
	/* An aggregate may be returned through a hidden first argument. */
	prototype->is_known = prototype->result.kind != TYPE_AGGREGATE &&
			      number_of(function, DW_AT_calling_convention) <= DW_CC_normal &&
			      !may_have_lost_parameters(function);
	if (prototype->is_known)
		read_parameters(function, prototype);
	return DWARF_CB_ABORT;
}

/* Other languages have calling conventions of their own. */
static bool is_c_or_cpp(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

void prototype_read(Dwarf_Die *unit, uint64_t address, struct prototype *prototype)
{
	*prototype = (struct prototype){ 0 };
	if (unit && is_c_or_cpp(dwarf_srclang(unit)))
		dwarf_getfuncs(unit, read_if_there, &(struct search){ address, prototype }, 0);
}

uint16_t prototype_strings(const struct prototype *prototype)
{
	unsigned strings = 0;

	if (!prototype || !prototype->is_known)
		return 0;
	for (size_t i = 0; i < prototype->count; i++)
		if (prototype->parameters[i].type.kind == TYPE_STRING)
			strings |= 1U << prototype->parameters[i].index;
	return (uint16_t)(strings | (prototype->result.kind == TYPE_STRING) << RESULT_INDEX);
}
