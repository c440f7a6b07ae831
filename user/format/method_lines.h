/*
 * ART's formats name a method with five fields, and have no room for anything else. This spells
 * each kind of method in those fields, and reads it back. docs/trace-format.md defines the
 * spellings.
 */
#pragma once

#include "trace/method.h"

/* Holds the strings that a result does not share with its input. */
struct method_scratch {
	char module[FIELD_SIZE + 16];
	char name[16];
	char signature[FIELD_SIZE + 64];
};

/* Listings and JSON name a method with these fields too. For a catalog's, none is empty. */
struct method_text method_encode(const struct trace_method *method, struct method_scratch *scratch);
/* Any line is some method. Missing fields are filled in with "?". The result points to `line`. */
struct trace_method method_decode(struct method_text *line, struct method_scratch *scratch);

/* For formats with one field for a name: "android.os.Debug.start", or "parse (sampled)". */
void method_title(const struct trace_method *method, char *out, size_t size);
/* "futex", "page fault" */
const char *wait_cause_name(const struct method_wait *wait);
/* Whether a span of this name would be read back as something else. */
bool span_name_is_reserved(const char *name);
