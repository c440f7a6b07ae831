/* The reader of V2, in the layout that it chooses and in each of the four. */
#include "fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return fuzz_reader(bytes, size,
			   (const char *[]){ NULL, "v2a", "v2b", "v2c", "v2" }[size % 5]);
}
