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

static int note_patch(struct patches *patches, uint64_t address)
{
	if (patches->list.count) {
		struct address_range *last = vec_last(&patches->list);

		if (address - (last->start + last->size) <= MERGED_GAP) {
			last->size = address + 1 - last->start;
			return 0;
		}
	}
	return vec_push(&patches->list, (struct address_range){ address, 1 });
}

static int compare_page(const struct image *image, struct module *module, struct patches *patches,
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
			TRY(note_patch(patches, module_place_key(module, start + (uint64_t)i)));
	return 0;
}

/* Only a page that was written to can differ, and reading the rest would fault them in. */
static int compare_segment(const struct image *image, struct module *module,
			   struct patches *patches, const struct segment *segment, int page_map)
{
	uint64_t start = segment->address + image_bias(image, module), end = start + segment->size;

	for (uint64_t first = start / PAGE; first <= (end - 1) / PAGE; first += PAGES_AT_ONCE) {
		uint64_t states[PAGES_AT_ONCE] = { 0 };
		bool is_known = pread(page_map, states, sizeof(states),
				      (off_t)(first * sizeof(*states))) > 0;

		for (uint64_t i = 0; i < PAGES_AT_ONCE && first + i <= (end - 1) / PAGE; i++)
			if (!is_known || (states[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) &&
					  !(states[i] & PAGE_IS_THE_FILES)))
				TRY(compare_page(image, module, patches, segment, first + i));
	}
	return 0;
}

static int compare_patches(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* Leaves them in order and apart, as a search needs. */
static void merge_patches(struct patches *patches)
{
	size_t kept = 0;

	vec_sort(&patches->list, compare_patches);
	vec_for_each(patch, &patches->list) {
		struct address_range *last = &patches->list.items[kept ? kept - 1 : 0];

		if (kept && range_contains(*last, patch->start))
			last->size = MAX(last->size, patch->start + patch->size - last->start);
		else
			patches->list.items[kept++] = *patch;
	}
	patches->list.count = kept;
}

int patches_find(const struct image *image, struct module *module, struct patches *patches)
{
	AUTO_CLOSE int page_map =
		image->pid ? open(PROC_PATH(image->thread, "pagemap"), O_RDONLY | O_CLOEXEC) : -1;

	vec_for_each(segment, &module->file.segments)
		if (segment->is_code && image->memory_fd >= 0)
			TRY(compare_segment(image, module, patches, segment, page_map));
	/* A library can be seen before the loader has applied these. */
	vec_for_each(address, &module->symbols.relocated_code)
		TRY(vec_push(&patches->list,
			     (struct address_range){ module_place_key(module, *address), 1 }));
	merge_patches(patches);
	return 0;
}

bool patches_touch(const struct patches *patches, const struct module *module,
		   struct address_range range)
{
	range.start = module_place_key(module, range.start);

	size_t at = vec_partition(&patches->list, patch, patch->start + patch->size <= range.start);

	return at < patches->list.count && patches->list.items[at].start < range.start + range.size;
}
