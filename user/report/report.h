/* The report on a finished analysis, for people and for programs. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/json_writer.h"
#include "report/line_writer.h"

#define DEFAULT_TREES 10

/* These three fit their text to `out` if it is a terminal. */
int report_first_screen(FILE *out, const struct analysis *analysis);
int report_text(FILE *out, const struct analysis *analysis, size_t max_trees);
/* Callers, callees and a histogram for each function that matches `analysis->detail`. */
int report_detail(FILE *out, const struct analysis *analysis, size_t most);
int report_json(FILE *out, const struct analysis *analysis, size_t max_trees);

size_t report_count_notes(const struct trace_catalog *catalog, enum method_kind kind);
bool report_has_slow_work(const struct incidents *incidents);
/* Whether a warning says that chosen code had no probes. */
bool report_has_unprobed_code(const struct trace_catalog *catalog);

#define ALL_LINES SIZE_MAX

/* These two leave out what would go past the line `last_line`. */
void report_incidents(struct line_writer *out, const struct trace_catalog *catalog,
		      const struct incidents *incidents, size_t last_line);
int report_calls(struct line_writer *out, const struct analysis *analysis, size_t max_trees,
		 size_t last_line);
/* One incident in full, under a headline with that number. */
void report_incident(struct line_writer *out, const struct trace_catalog *catalog,
		     const struct incident *incident, size_t number);
void report_incidents_json(struct json_writer *json, const struct incidents *incidents);
/* The end of the text report: what was traced, what was not, and what it cost. */
void report_footer(struct line_writer *out, const struct analysis *analysis, bool is_brief);
/* The part of that which comes from the trace's summary. */
void report_summary(struct line_writer *out, const struct trace_catalog *catalog, uint64_t events,
		    bool is_brief);
