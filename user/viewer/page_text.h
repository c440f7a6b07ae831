/* The text report's sentences, so that the page says things in the same words. */
#pragma once

#include "analysis/difference.h"
#include "base/json_writer.h"
#include "trace/incidents.h"

/* The lines that end the report. */
int page_text_write_footer(struct json_writer *json, const struct trace_catalog *catalog,
			   uint64_t events);
/* As in `report --json`, and then each one's lines. */
int page_text_write_incidents(struct json_writer *json, const struct trace_catalog *catalog,
			      const struct incidents *incidents);
/* As in `diff --json`, and then what it says besides its table. */
int page_text_write_difference(struct json_writer *json, const struct difference *difference);
