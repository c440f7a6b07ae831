/* Call trees as text. */
#pragma once

#include <stdio.h>

#include "analysis/trees.h"

void tree_print_heading(FILE *out, const struct trace_catalog *catalog);
void tree_print(FILE *out, const struct analysis *analysis, const struct call_tree *tree);
/* "parse(int)  [server]" */
void method_print(FILE *out, const struct trace_method *method);
/* "futex, woken by worker (4243)" */
void wait_describe(const struct method_wait *wait, char *out, size_t size);
