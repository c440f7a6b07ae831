#include "report/stack_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#define SEPARATOR " > "
#define LONGEST_NAME 80

void stack_names_of_incident(const struct incident *incident, struct stack_names *names)
{
	names->count = MIN(incident->stack.count, MAX_STACK_NAMES);
	names->function = incident->function;
	names->shows_line = false;
	for (size_t i = 0; i < names->count; i++) {
		names->items[i] = incident->stack.items[i].text.name;
		names->sources[i] = incident_source(incident, FACT_SOURCE, i);
	}
}

void stack_names_of_facts(const struct incident *incident, enum fact_kind kind,
			  struct stack_names *names)
{
	const struct incident_fact *source =
		kind == FACT_KERNEL_FRAME
			? NULL
			: incident_fact(incident, kind == FACT_CULPRIT_FRAME ? FACT_CULPRIT_SOURCE
									     : FACT_RELEASE_SOURCE);

	*names = (struct stack_names){ .shows_line = true };
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == kind && names->count < MAX_STACK_NAMES)
			names->items[names->count++] = note->fact.text;
	names->function = names->count - 1;
	if (source && source->source.depth < names->count) {
		names->function = source->source.depth;
		names->sources[names->function] = source;
	}
}

void source_add(struct line_writer *out, const struct incident_fact *source, bool with_line)
{
	bool has_line = source && with_line && source->source.line;

	if (!has_line && !(source && source->source.is_inlined))
		return;
	line_add(out, " (%s", source->source.is_inlined ? has_line ? "inlined, " : "inlined" : "");
	if (has_line)
		line_add(out, "%s:%" PRIu64, basename(source->text), source->source.line);
	line_add(out, ")");
}

void function_name_add(struct line_writer *out, const struct trace_catalog *catalog,
		       const char *name)
{
	const char *offset = strstr(name, "+0x");
	char cut[LONGEST_NAME];
	size_t length = text_escape(name, cut, sizeof(cut));

	if (offset && !name[length]) {
		cut[offset - name] = '\0';
		line_add(out, "%s%s", trace_catalog_file_name(catalog, cut), offset);
	} else {
		line_add(out, "%s%s", cut, name[length] ? "..." : "");
	}
}

/* With which every thread begins, or every entry into the kernel. */
static bool is_start_up(const char *name)
{
	static const char *const starts[] = { "_start",	       "__libc_start",	"libc.so",
					      "start_thread",  "clone",		"__clone",
					      "__GI___clone",  "entry_SYSCALL", "do_syscall_64",
					      "x64_sys_call",  "asm_",		"el0t_",
					      "el0_",	       "do_el0_svc",	"invoke_syscall",
					      "runtime.goexit" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (text_starts_with(name, starts[i]))
			return true;
	return false;
}

static size_t width_of(const struct stack_names *names, size_t index)
{
	const struct incident_fact *source = names->sources[index];

	return strnlen(names->items[index], LONGEST_NAME) + strlen(SEPARATOR) +
	       (source && source->source.is_inlined ? strlen(" (inlined)") : 0);
}

void stack_add(struct line_writer *out, const struct trace_catalog *catalog,
	       const struct stack_names *names, size_t width)
{
	bool is_shown[MAX_STACK_NAMES] = { false };
	size_t first = 0, used = 0;

	while (first < MIN(names->function, names->count) && is_start_up(names->items[first]))
		first++;
	for (size_t i = first; i < names->count; i++) {
		is_shown[i] = i == first || i == names->function || i + 1 == names->count ||
			      (i == names->function + 1 && !strstr(names->items[i], "+0x"));
		used += is_shown[i] ? width_of(names, i) : 0;
	}
	/* Half of the room is for the function's callers. */
	for (size_t i = names->count; i-- > first;) {
		size_t room = i > names->function ? width / 2 : width;

		if (is_shown[i] || strstr(names->items[i], "+0x"))
			continue;
		if (used + width_of(names, i) > room && i < names->function)
			break;
		is_shown[i] = used + width_of(names, i) <= room;
		used += is_shown[i] ? width_of(names, i) : 0;
	}
	for (size_t i = first; i < names->count; i++) {
		if (i > first && (is_shown[i] || is_shown[i - 1]))
			line_add(out, SEPARATOR "%s", is_shown[i] ? "" : "...");
		if (!is_shown[i])
			continue;
		function_name_add(out, catalog, names->items[i]);
		source_add(out, names->sources[i], names->shows_line && i == names->function);
	}
}
