#include "viewer/page_names.h"

#include <string.h>

#include "analysis/reason.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "report/java_text.h"
#include "trace/vocabulary.h"

#define TITLE_SIZE (3 * FIELD_SIZE)

static const char *kind_name(const struct trace_method *method)
{
	switch (method->kind) {
	case METHOD_GAP:
		return "gap";
	case METHOD_SAMPLED:
		return "sampled";
	case METHOD_BLOCKED:
		return "blocked";
	case METHOD_RUNNABLE:
		return "runnable";
	default:
		return strcmp(method->text.class_name, CLASS_MUTED) == 0 ? "muted" : "measured";
	}
}

static int write_java_names(struct json_writer *json, const struct trace_catalog *catalog,
			    uint32_t index)
{
	const struct method_line *text = &catalog->methods.items[index].text;
	AUTO_FREE char *rest = NULL;
	char title[TITLE_SIZE];
	size_t size;
	FILE *out = open_memstream(&rest, &size);

	if (!out)
		return fail_memory();
	java_print_rest(out, text);
	if (fclose(out) != 0)
		return fail_memory();
	/* The package follows, which the title has already. */
	*(strstr(rest, "  [") ?: rest + size) = '\0';
	trace_method_title(catalog, index, title, sizeof(title));
	json_text(json, "title", title);
	json_text(json, "parameters", rest);
	json_text(json, "module", "");
	java_name(text, title, sizeof(title));
	json_open(json, "shorter", '[');
	json_text(json, NULL, title);
	json_text(json, NULL, text->name);
	json_close(json, ']');
	return 0;
}

static void write_native_names(struct json_writer *json, const struct trace_method *method)
{
	const struct method_line *text = &method->text;
	bool is_ours = strcmp(text->class_name, CLASS_TRACER) == 0;
	char wait[TITLE_SIZE] = "blocked in ";

	if (method->kind == METHOD_BLOCKED)
		wait_describe(method, wait + strlen(wait), sizeof(wait) - strlen(wait));
	json_text(json, "title", method->kind == METHOD_BLOCKED ? wait : text->name);
	json_text(json, "parameters",
		  is_ours || text->signature[0] != '(' || strcmp(text->signature, "()") == 0
			  ? ""
			  : text->signature);
	json_text(json, "module", is_ours ? "" : text->class_name);
}

static int write_method(struct json_writer *json, const struct trace_catalog *catalog,
			uint32_t index)
{
	const struct trace_method *method = &catalog->methods.items[index];

	json_open(json, NULL, '{');
	json_text(json, "kind", kind_name(method));
	if (method->kind == METHOD_FUNCTION && trace_method_is_java(&method->text))
		TRY(write_java_names(json, catalog, index));
	else
		write_native_names(json, method);
	/* A wait's is the name of another thread. */
	json_text(json, "source", method->kind == METHOD_BLOCKED ? "?" : method->text.source);
	json_unsigned(json, "line", (uint64_t)MAX(method->text.line, 0));
	json_close(json, '}');
	return 0;
}

int page_names_write(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "methods", '[');
	for (uint32_t i = 0; i < catalog->methods.count; i++)
		TRY(write_method(json, catalog, i));
	json_close(json, ']');
	json_open(json, "threads", '[');
	for (size_t i = 0; i < catalog->threads.count; i++) {
		json_open(json, NULL, '{');
		json_text(json, "name", catalog->threads.items[i].name);
		json_unsigned(json, "id", catalog->threads.items[i].id);
		json_unsigned(json, "pid", trace_catalog_pid(catalog, i));
		json_close(json, '}');
	}
	json_close(json, ']');
	return 0;
}
