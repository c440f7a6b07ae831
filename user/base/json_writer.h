/* Writes JSON as it goes. `key` is NULL for an array's items and for the outermost value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json_writer {
	FILE *out;
	int depth;
	bool has_items, is_compact;
};

/* `bracket` is one of {, [, ] and }. */
void json_open(struct json_writer *json, const char *key, char bracket);
void json_close(struct json_writer *json, char bracket);

/* `text` must have been escaped, as all in a catalog is. NULL gives null. */
void json_text(struct json_writer *json, const char *key, const char *text);
void json_unsigned(struct json_writer *json, const char *key, uint64_t value);
void json_signed(struct json_writer *json, const char *key, int64_t value);
void json_decimal(struct json_writer *json, const char *key, double value);
void json_bool(struct json_writer *json, const char *key, bool value);
/* Just the quoted text. */
void json_put_string(FILE *out, const char *text);
