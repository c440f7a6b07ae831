/* Quantities as people type and read them. */
#pragma once

#include <stdint.h>

/* "2s", "1.5 S", "250µs", "1m30s". A bare number is seconds. */
int units_parse_duration(const char *text, uint64_t *ns);
/* The same, but a bare number other than 0 is refused as ambiguous. */
int units_parse_threshold(const char *text, uint64_t *ns);
/* "5" or "5%" gives 0.05. */
int units_parse_percent(const char *text, double *share);
/* "4096", "64k", "1GiB". k, M and G are powers of 1024; kB, MB and GB of 1000. */
int units_parse_size(const char *text, uint64_t *size);

struct units_text {
	char text[32];
};

/* Up to four digits and a unit, never rounded up. Valid until the end of the statement. */
#define TIME_TEXT(ns) (units_format_time(ns).text)
struct units_text units_format_time(uint64_t ns);
