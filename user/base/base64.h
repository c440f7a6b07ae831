/* Encodes or decodes Base64 to a stream, piece by piece. Start with all but `out` zeroed. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define BASE64_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

struct base64 {
	FILE *out;
	uint32_t bits, bit_count;
	size_t characters;
};

void base64_put(struct base64 *encoder, const uint8_t *bytes, const uint8_t *end);
void base64_finish(struct base64 *encoder);
/* All the characters must be of the alphabet. */
void base64_decode(struct base64 *decoder, const char *text, const char *end);
