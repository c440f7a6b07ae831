/* Writes folded stacks, for flame graphs: a line for each, with its own time in nanoseconds. */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/log.h"
#include "format/convert.h"
#include "format/method_lines.h"
#include "trace/stacks.h"

struct folded {
	const struct trace_catalog *catalog;
	FILE *out;
	VEC(char *) titles;    /* by method, made on first use */
	VEC(uint32_t) methods; /* of a stack, from the inside out */
};

static void folded_deinit(struct folded *folded)
{
	vec_for_each(title, &folded->titles)
		free(*title);
	vec_free(&folded->titles);
	vec_free(&folded->methods);
}

static int make_title(struct folded *folded, uint32_t method)
{
	char title[2 * FIELD_SIZE];

	method_title(&folded->catalog->methods.items[method], title, sizeof(title));
	for (char *at = title; (at = strchr(at, ';'));)
		*at = ':';
	return (folded->titles.items[method] = strdup(title)) ? 0 : fail_memory();
}

static int write_stack(struct folded *folded, const struct stack_tree *tree,
		       const struct stack_node *node, uint64_t value)
{
	for (; node != tree->nodes.items; node = &tree->nodes.items[node->parent])
		TRY(vec_push(&folded->methods, node->method));
	while (folded->methods.count) {
		uint32_t method = folded->methods.items[--folded->methods.count];

		if (!folded->titles.items[method])
			TRY(make_title(folded, method));
		fputs_unlocked(folded->titles.items[method], folded->out);
		fputc_unlocked(folded->methods.count ? ';' : ' ', folded->out);
	}
	fprintf(folded->out, "%" PRIu64 "\n", value);
	return 0;
}

static int write_stacks(void *context, const struct stack_tree *tree)
{
	struct folded *folded = context;

	TRY(vec_cover(&folded->titles, folded->catalog->methods.count));
	vec_for_each(node, &tree->nodes) {
		uint64_t value =
			folded->catalog->clock == CLOCK_IS_NONE ? node->calls : node->self_ns;

		if (value)
			TRY(write_stack(folded, tree, node, value));
	}
	return 0;
}

static int write_folded(struct conversion *conversion)
{
	CLEANUP(folded_deinit)
	struct folded folded = { .catalog = conversion->catalog, .out = conversion->out };
	bool counts_calls = conversion->catalog->clock == CLOCK_IS_NONE;

	TRY(conversion_read_stacks(conversion, write_stacks, &folded));
	log_info("folded stacks hold %s, and no order or threads",
		 counts_calls				      ? "counts of calls"
		 : conversion->catalog->clock == CLOCK_IS_CPU ? "sums of CPU nanoseconds"
							      : "sums of wall-clock nanoseconds");
	return 0;
}

const struct writer folded_writer = { .name = "folded", .write = write_folded, .is_text = true };
