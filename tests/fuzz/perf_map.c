/* Reads a perf map or a jitdump as it grows, and has each language name its entries. */
#include <assert.h>
#include <sys/mman.h>

#include "runtime/perf_map.h"
#include "runtime/runtimes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(perf_map_deinit) struct perf_map map = { 0 };
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct code_name name;

	for (size_t part = 1; part <= 2; part++)
		if (pwrite(fd, bytes, size * part / 2, 0) < 0 ||
		    perf_map_update(&map, fd, part) < 0)
			abort();
	vec_for_each(entry, &map.entries) {
		const struct perf_map_entry *found = perf_map_find(&map, entry->start, 2);

		assert(!found || entry->start - found->start < found->size);
		node_language.name_generated(perf_map_name(&map, entry), &name);
		java_language.name_generated(perf_map_name(&map, entry), &name);
	}
	return 0;
}
