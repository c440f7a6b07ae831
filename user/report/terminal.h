/* Fits a report to a terminal. */
#pragma once

#include <stdio.h>

/* On one it wraps long lines and, unless NO_COLOR is set, marks headings. Elsewhere the text stays
 * as it is. */
void terminal_print(FILE *out, const char *text);
