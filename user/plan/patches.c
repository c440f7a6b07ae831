#include "plan/patches.h"

#include <fcntl.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "base/procfs.h"

#define PAGE ((uint64_t)getpagesize())
#define PAGES_AT_ONCE 512
/* Bounds the list, at the price of a function that lies between two patches so close. */
#define MERGED_GAP 4

/* In /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_THE_FILES (UINT64_C(1) << 61)

static int note_patch(struct module *module, uint64_t address)
{
	if (module->patches.count) {
		struct address_range *last = vec_last(&module->patches);

		if (address - (last->start + last->size) <= MERGED_GAP) {
			last->size = address + 1 - last->start;
			return 0;
		}
	}
	return vec_push(&module->patches, (struct address_range){ address, 1 });
}

static int compare_page(const struct image *image, struct module *module,
			const struct segment *segment, uint64_t page)
{
	uint64_t bias = image_bias(image, module);
	uint64_t start = MAX(page * PAGE, segment->address + bias) - bias;
	uint8_t memory[PAGE];
	size_t available;
	const uint8_t *original = elf_file_bytes(&module->file, start, &available);
	ssize_t size = pread(image->memory_fd, memory, MIN(available, PAGE - start % PAGE),
			     (off_t)(start + bias));

	for (ssize_t i = 0; i < size; i++)
		if (memory[i] != original[i] &&
		    !cpu_is_breakpoint_byte(native_cpu, start + (uint64_t)i, memory[i]))
			TRY(note_patch(module, start + (uint64_t)i));
	return 0;
}

/* Only a page that was written to can differ, and reading the rest would fault them in. */
static int compare_segment(const struct image *image, struct module *module,
			   const struct segment *segment, int page_map)
{
	uint64_t start = segment->address + image_bias(image, module), end = start + segment->size;

	for (uint64_t first = start / PAGE; first <= (end - 1) / PAGE; first += PAGES_AT_ONCE) {
		uint64_t states[PAGES_AT_ONCE] = { 0 };
		bool is_known = pread(page_map, states, sizeof(states),
				      (off_t)(first * sizeof(*states))) > 0;

		for (uint64_t i = 0; i < PAGES_AT_ONCE && first + i <= (end - 1) / PAGE; i++)
			if (!is_known || (states[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) &&
					  !(states[i] & PAGE_IS_THE_FILES)))
				TRY(compare_page(image, module, segment, first + i));
	}
	return 0;
}

static int compare_patches(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* Leaves them in order and apart, as a search needs. */
static void merge_patches(struct module *module)
{
	size_t kept = 0;

	vec_sort(&module->patches, compare_patches);
	vec_for_each(patch, &module->patches) {
		struct address_range *last = &module->patches.items[kept ? kept - 1 : 0];

		if (kept && range_contains(*last, patch->start))
			last->size = MAX(last->size, patch->start + patch->size - last->start);
		else
			module->patches.items[kept++] = *patch;
	}
	module->patches.count = kept;
}

int patches_find(const struct image *image, struct module *module)
{
	AUTO_CLOSE int page_map =
		image->pid ? open(PROC_PATH(image->thread, "pagemap"), O_RDONLY | O_CLOEXEC) : -1;

	module->patches.count = 0;
	vec_for_each(segment, &module->file.segments)
		if (segment->is_code && image->memory_fd >= 0)
			TRY(compare_segment(image, module, segment, page_map));
	/* A library can be seen before the loader has applied these. */
	vec_for_each(address, &module->symbols.relocated_code)
		TRY(vec_push(&module->patches, (struct address_range){ *address, 1 }));
	merge_patches(module);
	return 0;
}

bool patches_touch(const struct module *module, struct address_range range)
{
	size_t at =
		vec_partition(&module->patches, patch, patch->start + patch->size <= range.start);

	return at < module->patches.count &&
	       module->patches.items[at].start < range.start + range.size;
}
