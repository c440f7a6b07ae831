/* The report on a finished analysis, for people and for programs. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

#define DEFAULT_TREES 10

int report_text(FILE *out, const struct analysis *analysis, size_t max_trees);
/* Of the functions that the analysis was asked for details of. */
int report_detail(FILE *out, const struct analysis *analysis, size_t most);
int report_json(FILE *out, const struct analysis *analysis, size_t max_trees);

size_t report_count_notes(const struct trace_catalog *catalog, enum method_kind kind);
/* Whether a warning says that chosen code had no probes. */
bool report_has_unprobed_code(const struct trace_catalog *catalog);
/* The end of the text report: what was traced, what was not, and what it cost. */
void report_account(FILE *out, const struct trace_catalog *catalog, uint64_t events);
