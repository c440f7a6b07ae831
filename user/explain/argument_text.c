#include "explain/argument_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "explain/request_text.h"

/* A parameter's name can announce a secret too. */
static void print_string(FILE *out, const char *name, const char *string)
{
	char named[128], cleaned[128];
	int length = snprintf(
		named, sizeof(named), "%s%s\"%.*s\"%s", name, *name ? "=" : "",
		ARGUMENT_STRING_BYTES - 1, string,
		strnlen(string, ARGUMENT_STRING_BYTES) >= ARGUMENT_STRING_BYTES - 1 ? "..." : "");

	request_text_clean(named, cleaned, sizeof(cleaned));
	fputs(length > 0 && strstr(cleaned, HIDDEN) ? cleaned : named, out);
}

/* A register's bits beyond the type's size can be anything. */
static void print_value(FILE *out, const struct parameter *parameter,
			const struct call_arguments *call)
{
	enum type_kind kind = parameter->type.kind;
	unsigned unused_bits = 64 - 8 * parameter->type.size;
	uint64_t shifted = call->values[parameter->index] << unused_bits;

	if (kind == TYPE_STRING && call->strings_read >> parameter->index & 1) {
		print_string(out, parameter->name, call->strings[parameter->index]);
		return;
	}
	if (*parameter->name)
		fprintf(out, "%s=", parameter->name);
	if (kind == TYPE_FLOAT)
		fputs("?", out);
	else if (kind == TYPE_SIGNED)
		fprintf(out, "%" PRId64, (int64_t)shifted >> unused_bits);
	else if (kind == TYPE_UNSIGNED)
		fprintf(out, "%" PRIu64, shifted >> unused_bits);
	else if (kind == TYPE_BOOLEAN)
		fputs(shifted ? "true" : "false", out);
	else
		fprintf(out, shifted ? "%#" PRIx64 : "NULL", shifted);
}

static void print_typed(FILE *out, const struct prototype *prototype,
			const struct call_arguments *call)
{
	for (size_t i = 0; i < prototype->count; i++) {
		fputs(i ? ", " : "", out);
		print_value(out, &prototype->parameters[i], call);
	}
	fputs(!prototype->has_more ? ")" : prototype->count ? ", ...)" : "...)", out);
	if (!call->has_result || prototype->result.kind == TYPE_VOID)
		return;
	fputs(" = ", out);
	print_value(out, &(struct parameter){ .type = prototype->result, .index = RESULT_INDEX },
		    call);
}

static void print_registers(FILE *out, const struct call_arguments *call)
{
	fputs("registers", out);
	for (size_t i = 0; i < INTEGER_ARGUMENTS; i++)
		fprintf(out, " %#llx", call->values[i]);
	fputs(")", out);
	if (call->has_result)
		fprintf(out, " = %#llx", call->values[RESULT_INDEX]);
}

void argument_text(const char *function, const struct prototype *prototype,
		   const struct call_arguments *call, char *text, size_t size)
{
	AUTO_FCLOSE FILE *out = fmemopen(memset(text, 0, size), size - 1, "w");

	if (!out)
		return;
	fprintf(out, "%s(", function);
	if (prototype->is_known)
		print_typed(out, prototype, call);
	else
		print_registers(out, call);
}
