/* What got slower or faster, for people and for programs. */
#pragma once

#include <stdio.h>

#include "analysis/difference.h"

int difference_print(FILE *out, const struct difference *difference, size_t max_rows);
void difference_write_json(FILE *out, const struct difference *difference);
