/* Java's methods as its programmers write them. */
#pragma once

#include <stdio.h>

#include "trace/catalog.h"

/* "Debug.start" */
void java_name(const struct method_line *text, char *out, size_t size);
/* "(String, int[])  [android.os]" */
void java_print_rest(FILE *out, const struct method_line *text);
