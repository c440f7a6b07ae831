/* What got slower or faster, for people and for programs. */
#pragma once

#include <stdio.h>

#include "analysis/difference.h"
#include "base/json_writer.h"
#include "report/line_writer.h"

int difference_print(FILE *out, const struct difference *difference, size_t max_rows);
/* The sentences that go with the table. */
void difference_print_caveats(struct line_writer *out, const struct difference *difference);
void difference_write_json(struct json_writer *json, const char *key,
			   const struct difference *difference);
