/* Java's methods as its programmers write them. */
#pragma once

#include <stdio.h>

#include "trace/method.h"

/* "Debug.start" */
void java_name(const struct method_text *text, char *out, size_t size);
/* "(String, int[])" */
void java_print_parameters(FILE *out, const struct method_text *text);
/* "  [android.os]", or nothing for a class in no package. */
void java_print_package(FILE *out, const struct method_text *text);
