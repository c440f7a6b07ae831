#include "base/json_writer.h"

#include <inttypes.h>

void json_put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		/* So that it can stand inside a page's script element. */
		if (*text == '<')
			fputs("\\u003c", out);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}

static void begin_value(struct json_writer *json, const char *key)
{
	if (json->depth)
		fprintf(json->out, json->is_compact ? "%s" : "%s\n%*s", json->has_items ? "," : "",
			2 * json->depth, "");
	if (key) {
		json_put_string(json->out, key);
		fputs(": ", json->out);
	}
	json->has_items = true;
}

void json_open(struct json_writer *json, const char *key, char bracket)
{
	begin_value(json, key);
	fputc(bracket, json->out);
	json->depth++;
	json->has_items = false;
}

void json_close(struct json_writer *json, char bracket)
{
	json->depth--;
	if (json->has_items && !json->is_compact)
		fprintf(json->out, "\n%*s", 2 * json->depth, "");
	fprintf(json->out, "%c%s", bracket, json->depth ? "" : "\n");
	json->has_items = true;
}

void json_text(struct json_writer *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		json_put_string(json->out, text);
	else
		fputs("null", json->out);
}

void json_unsigned(struct json_writer *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void json_decimal(struct json_writer *json, const char *key, double value)
{
	begin_value(json, key);
	fprintf(json->out, "%.4f", value);
}

void json_bool(struct json_writer *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", json->out);
}

void json_signed(struct json_writer *json, const char *key, int64_t value)
{
	begin_value(json, key);
	fprintf(json->out, "%" PRId64, value);
}
