#include "base/base64.h"

#include <string.h>

static void put_character(struct base64 *encoder, uint32_t value)
{
	fputc_unlocked(BASE64_ALPHABET[value % 64], encoder->out);
	encoder->characters++;
}

void base64_put(struct base64 *encoder, const uint8_t *bytes, const uint8_t *end)
{
	for (; bytes != end; bytes++) {
		encoder->bits = encoder->bits << 8 | *bytes;
		for (encoder->bit_count += 8; encoder->bit_count >= 6;)
			put_character(encoder, encoder->bits >> (encoder->bit_count -= 6));
	}
}

void base64_finish(struct base64 *encoder)
{
	if (encoder->bit_count)
		put_character(encoder, encoder->bits << (6 - encoder->bit_count));
	fprintf(encoder->out, "%.*s", (int)(-encoder->characters % 4), "==");
}

void base64_decode(struct base64 *decoder, const char *text, const char *end)
{
	static const char alphabet[] = BASE64_ALPHABET;

	for (; text != end; text++) {
		decoder->bits = decoder->bits << 6 | (uint32_t)(strchr(alphabet, *text) - alphabet);
		if ((decoder->bit_count += 6) >= 8)
			fputc_unlocked((uint8_t)(decoder->bits >> (decoder->bit_count -= 8)),
				       decoder->out);
	}
}
