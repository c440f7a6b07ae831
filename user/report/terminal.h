/* Fits a report to a terminal. */
#pragma once

#include <stdio.h>

/* On one it wraps long lines and, unless NO_COLOR is set, marks headings; that uses the text up.
 * Elsewhere it is printed as it is. */
void terminal_print(FILE *out, char *text);
