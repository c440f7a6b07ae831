/*
 * Reads the lines, inlined calls and types of a real Go program whose data has been damaged. The
 * file is too large to be the input, so that says how far apart the damage is, and what it is.
 */
#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "binary/go_lines.h"
#include "runtime/goroutine.h"

#define PROGRAM "build/tests/programs/naps"
#define LOOKUPS 200

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void damage(struct elf_file *file, const uint8_t *bytes, size_t size)
{
	size_t gap = 1 + 2 * (size_t)bytes[0] * bytes[1], available;

	vec_for_each(segment, &file->segments) {
		uint8_t *data = (uint8_t *)elf_file_bytes(file, segment->address, &available);

		for (size_t i = 0, at = bytes[2]; data && !segment->is_code && at < available;
		     at += gap)
			data[at] ^= bytes[i++ % size];
	}
}

static size_t read_nothing(void *context, uint64_t address, void *out, size_t size)
{
	(void)context, (void)address, (void)out, (void)size;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct module_origin origin = { .path = PROGRAM };
	AUTO(module) module = NULL;
	struct source_frames frames;

	if (size < 3)
		return 0;
	if (module_create(open(PROGRAM, O_RDONLY | O_CLOEXEC), &origin, &module) < 0)
		abort();
	damage(&module->file, bytes, size);

	const struct segment *code = elf_file_segment(&module->file, module->file.entry);
	struct runtime runtime = { .module = module };
	struct target_memory memory = { read_nothing, NULL };

	for (uint64_t at = size; at < code->size; at += code->size / LOOKUPS)
		if (go_lines_find(&module->go_lines, &module->file, code->address + at, &frames) ==
		    0)
			assert(frames.count <= MAX_SOURCE_FRAMES);
	if (go_language.open(&runtime, &memory) == 0 && !*runtime.problem)
		goroutine_read(&runtime, &memory, 1);
	return 0;
}
