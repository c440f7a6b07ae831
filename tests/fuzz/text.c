/* Detection, with gzip, Base64 and ANR reports. */
#include "fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	return fuzz_reader(bytes, size, NULL);
}
