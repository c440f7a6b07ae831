/* Writes folded stacks, for flame graphs: a line for each stack, with its own time in nanoseconds.
 */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/log.h"
#include "format/convert.h"
#include "trace/stacks.h"

static void write_frame(const struct conversion *conversion, uint32_t method, bool is_last)
{
	char title[8192];

	trace_method_title(conversion->catalog, method, title, sizeof(title));
	for (char *at = title; (at = strchr(at, ';'));)
		*at = ':';
	fputs_unlocked(title, conversion->out);
	fputc_unlocked(is_last ? ' ' : ';', conversion->out);
}

static int write_folded(struct conversion *conversion)
{
	CLEANUP(stack_tree_deinit) struct stack_tree tree = { .catalog = conversion->catalog };
	AUTO_VEC VEC(uint32_t) methods = { 0 };
	bool counts_calls = conversion->catalog->clock == CLOCK_IS_NONE;

	TRY(conversion_read_stacks(conversion, &tree));
	vec_for_each(node, &tree.nodes) {
		uint64_t value = counts_calls ? node->calls : node->self_ns;

		for (const struct stack_node *at = node; value && at != tree.nodes.items;
		     at = &tree.nodes.items[at->parent])
			TRY(vec_push(&methods, at->method));
		for (; methods.count; methods.count--)
			write_frame(conversion, *vec_last(&methods), methods.count == 1);
		if (value)
			fprintf(conversion->out, "%" PRIu64 "\n", value);
	}
	log_info("folded stacks hold %s, and no order or threads",
		 counts_calls				      ? "counts of calls"
		 : conversion->catalog->clock == CLOCK_IS_CPU ? "sums of CPU nanoseconds"
							      : "sums of wall-clock nanoseconds");
	return 0;
}

const struct writer folded_writer = { .name = "folded", .write = write_folded, .is_text = true };
