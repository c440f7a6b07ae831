#include "viewer/page_names.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "format/method_lines.h"
#include "report/java_text.h"
#include "report/tree_text.h"

#define TITLE_SIZE (3 * FIELD_SIZE)

static const char *kind_name(const struct trace_method *method)
{
	switch (trace_method_role(method)) {
	case ROLE_GAP:
		return "gap";
	case ROLE_SAMPLED:
		return "sampled";
	case ROLE_WAIT:
		return method->kind == METHOD_RUNNABLE ? "runnable" : "blocked";
	default:
		return method->kind == METHOD_MUTED ? "muted" : "measured";
	}
}

static int write_java_names(struct json_writer *json, const struct trace_method *method)
{
	AUTO_FREE char *parameters = NULL;
	char title[TITLE_SIZE];
	size_t size;
	FILE *out = open_memstream(&parameters, &size);

	if (!out)
		return fail_memory();
	java_print_parameters(out, &method->text);
	if (fclose(out) != 0)
		return fail_memory();
	method_title(method, title, sizeof(title));
	json_text(json, "title", title);
	json_text(json, "parameters", parameters);
	json_text(json, "module", "");
	java_name(&method->text, title, sizeof(title));
	json_open(json, "shorter", '[');
	json_text(json, NULL, title);
	json_text(json, NULL, method->text.name);
	json_close(json, ']');
	return 0;
}

static void write_native_names(struct json_writer *json, const struct trace_method *method,
			       const struct method_text *text)
{
	bool shows_module = method->kind == METHOD_FUNCTION || method->kind == METHOD_SAMPLED ||
			    trace_method_role(method) == ROLE_NOTE;
	bool shows_parameters =
		shows_module && text->signature[0] == '(' && strcmp(text->signature, "()") != 0;
	char wait[TITLE_SIZE] = "blocked in ";

	if (method->kind == METHOD_BLOCKED)
		wait_describe(&method->wait, wait + strlen(wait), sizeof(wait) - strlen(wait));
	json_text(json, "title", method->kind == METHOD_BLOCKED ? wait : text->name);
	json_text(json, "parameters", shows_parameters ? text->signature : "");
	json_text(json, "module", shows_module ? text->module : "");
}

static int write_method(struct json_writer *json, const struct trace_method *method)
{
	struct method_scratch scratch;
	struct method_text text = method_encode(method, &scratch);

	json_open(json, NULL, '{');
	json_text(json, "kind", kind_name(method));
	if (method->kind == METHOD_FUNCTION && method_text_is_java(&text))
		TRY(write_java_names(json, method));
	else
		write_native_names(json, method, &text);
	json_text(json, "source", method->kind == METHOD_BLOCKED ? "?" : text.source);
	if (method->kind == METHOD_BLOCKED && method->wait.relation == RELATION_WOKEN_BY)
		json_unsigned(json, "waker", method->wait.other_tid);
	if (method->kind == METHOD_BLOCKED && method->wait.is_idle)
		json_bool(json, "isIdle", true);
	json_unsigned(json, "line", (uint64_t)MAX(text.line, 0));
	json_close(json, '}');
	return 0;
}

int page_names_write(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "methods", '[');
	vec_for_each(method, &catalog->methods)
		TRY(write_method(json, method));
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
