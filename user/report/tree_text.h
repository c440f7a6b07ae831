/* Call trees as text. */
#pragma once

#include "analysis/trees.h"
#include "report/line_writer.h"

void tree_print_heading(struct line_writer *out, const struct trace_catalog *catalog);
void tree_print(struct line_writer *out, const struct analysis *analysis,
		const struct call_tree *tree);
/* "parse(int)  [server]" */
void method_print(struct line_writer *out, const struct trace_method *method);
/* "futex, woken by worker (4243)" */
void wait_describe(const struct method_wait *wait, char *out, size_t size);
