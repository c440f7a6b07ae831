/* Turns received bytes into a request's text, which must be one terminated line. */
#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "explain/request_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct received_data data = { .size = (uint32_t)size, .is_continuation = size % 5 == 0 };
	char text[REQUEST_TEXT_SIZE];

	memcpy(data.bytes, bytes, MIN(size, REQUEST_BYTES));
	request_text(&data, text);
	assert(strnlen(text, sizeof(text)) < sizeof(text) && !strpbrk(text, "\r\n"));
	if (find_trace_parent((const char *)bytes, size, text))
		assert(strlen(text) == TRACE_PARENT_SIZE - 1);
	return 0;
}
