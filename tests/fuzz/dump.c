/* The reader of low-overhead dumps, of the kind that it chooses and of either. */
#include "fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return fuzz_reader(
		bytes, size,
		(const char *[]){ NULL, NULL, "long-running-dump", "all-methods-dump" }[size % 4]);
}
