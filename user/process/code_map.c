#include "process/code_map.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "process/process.h"

/* A JIT changes its code all the time, and one library can replace another of the same size. */
#define YOUNGEST_STALE_MAP (5 * MILLISECOND)
#define OLDEST_MAP SECOND

struct module *code_map_open_vdso(struct binary_cache *cache)
{
	struct module *vdso = NULL;
	uint64_t address = getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	Elf64_Ehdr header;

	if (fd < 0 ||
	    process_read_memory(getpid(), address, &header, sizeof(header)) != sizeof(header))
		return NULL;

	size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
	AUTO_FREE void *bytes = malloc(size);

	if (bytes && process_read_memory(getpid(), address, bytes, size) == size &&
	    write(fd, bytes, size) == (ssize_t)size)
		binary_cache_open(cache, take_fd(&fd), &(struct module_origin){ .path = "vdso" },
				  &vdso);
	return vdso;
}

void code_map_deinit(struct code_map *map)
{
	vec_for_each(region, &map->regions)
		module_release(region->module);
	vec_free(&map->regions);
}

static uint64_t vdso_address(pid_t thread)
{
	Elf64_auxv_t entries[64];
	ssize_t size = procfs_read(PROC_PATH(thread, "auxv"), (char *)entries, sizeof(entries));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(entries[0]); i++)
		if (entries[i].a_type == AT_SYSINFO_EHDR)
			return entries[i].a_un.a_val;
	return 0;
}

static int add_regions(struct code_map *map, struct module *module, uint64_t bias)
{
	vec_for_each(segment, &module->file.segments) {
		struct code_region region = { { segment->address + bias, segment->size },
					      module,
					      bias };

		if (!segment->is_code)
			continue;
		TRY(vec_push(&map->regions, region));
		module_hold(module);
	}
	return 0;
}

static int compare_regions(const void *left, const void *right)
{
	return COMPARE(((const struct code_region *)left)->range.start,
		       ((const struct code_region *)right)->range.start);
}

int code_map_refresh(struct code_map *map, struct binary_cache *cache, struct module *vdso,
		     pid_t pid, const struct stack_sample *sample)
{
	AUTO(image) view = NULL;
	struct process_stat stat;
	int result = image_create_view(cache, pid, &view);

	map->read_at = clock_now();
	if (result < 0 || process_read_stat(view->thread, &stat) < 0 ||
	    program_identity(stat.stack_start, stat.code_end) != sample->program)
		return result == -ENOMEM ? result : 0;
	map->code_pages = sample->code_pages;
	code_map_deinit(map);
	vec_for_each(module, &view->modules)
		TRY(add_regions(map, *module, image_bias(view, *module)));
	if (vdso)
		TRY(add_regions(map, vdso, vdso_address(view->thread)));
	vec_sort(&map->regions, compare_regions);
	return 0;
}

bool code_map_is_due(const struct code_map *map, const struct stack_sample *sample, uint64_t now)
{
	return now - map->read_at >
	       (map->code_pages == sample->code_pages ? OLDEST_MAP : YOUNGEST_STALE_MAP);
}

bool code_map_fits(const struct code_map *map, const struct stack_sample *sample)
{
	return map->regions.count && map->program == sample->program &&
	       map->code_pages == sample->code_pages;
}

const struct code_region *code_map_region(const struct code_map *map, uint64_t address)
{
	size_t after = vec_partition(&map->regions, region, region->range.start <= address);

	return after && range_contains(map->regions.items[after - 1].range, address)
		       ? &map->regions.items[after - 1]
		       : NULL;
}
