#include "explain/code_maps.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/procfs.h"
#include "process/process.h"

#define MAX_MAPS 256
/* A JIT changes its code all the time, and one library can replace another of the same size. */
#define YOUNGEST_STALE_MAP (5 * MILLISECOND)
#define OLDEST_MAP SECOND
#define VDSO_SERIAL 0xffff

/* Every process has the same one as we do. */
static void open_vdso(struct code_maps *maps)
{
	uint64_t address = getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
	Elf64_Ehdr header;

	if (fd < 0 ||
	    process_read_memory(getpid(), address, &header, sizeof(header)) != sizeof(header))
		return;

	size_t size = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
	AUTO_FREE void *bytes = malloc(size);

	if (bytes && process_read_memory(getpid(), address, bytes, size) == size &&
	    write(fd, bytes, size) == (ssize_t)size &&
	    module_create(take_fd(&fd), "vdso", &maps->vdso) == 0)
		maps->vdso->serial = VDSO_SERIAL;
}

static void name_new_files(struct code_maps *maps, pid_t pid)
{
	for (; maps->named_files < maps->files->modules.count; maps->named_files++)
		if (module_find_stripped_names(maps->files->modules.items[maps->named_files], pid) <
		    0)
			log_debug("%s", error_message());
}

int code_maps_init(struct code_maps *maps, pid_t target)
{
	*maps = (struct code_maps){ 0 };
	TRY(image_create_from_process(target, &maps->files));
	name_new_files(maps, target);
	open_vdso(maps);
	return 0;
}

void code_maps_deinit(struct code_maps *maps)
{
	vec_for_each(map, &maps->maps)
		vec_free(&map->regions);
	vec_free(&maps->maps);
	module_destroy(maps->vdso);
	image_destroy(maps->files);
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
	vec_for_each(segment, &module->file.segments)
		if (segment->is_code)
			TRY(vec_push(&map->regions, (struct code_region){ { segment->address + bias,
									    segment->size },
									  module,
									  bias }));
	return 0;
}

static int compare_regions(const void *left, const void *right)
{
	return COMPARE(((const struct code_region *)left)->range.start,
		       ((const struct code_region *)right)->range.start);
}

/* Leaves the map as it is if the process no longer runs the sample's program. */
static int read_map(struct code_maps *maps, pid_t pid, const struct stack_sample *sample,
		    struct code_map *map)
{
	AUTO(image) view = NULL;
	struct process_stat stat;
	int result = image_create_view(maps->files, pid, &view);

	map->read_at = clock_now();
	name_new_files(maps, pid);
	if (result < 0 || process_read_stat(view->thread, &stat) < 0 ||
	    program_identity(stat.stack_start, stat.code_end) != sample->program)
		return result == -ENOMEM ? result : 0;
	map->code_pages = sample->code_pages;
	map->regions.count = 0;
	vec_for_each(module, &view->modules)
		TRY(add_regions(map, *module, (*module)->bias));
	if (maps->vdso)
		TRY(add_regions(map, maps->vdso, vdso_address(view->thread)));
	vec_sort(&map->regions, compare_regions);
	return 0;
}

static int find_own(struct code_maps *maps, pid_t pid, uint64_t program, struct code_map **found)
{
	*found = maps->maps.items;
	vec_for_each(map, &maps->maps) {
		if (map->pid == pid && map->program == program) {
			*found = map;
			return 0;
		}
		*found = map->read_at < (*found)->read_at ? map : *found;
	}
	if (!*found || maps->maps.count < MAX_MAPS) {
		TRY(vec_cover(&maps->maps, maps->maps.count));
		*found = vec_last(&maps->maps);
	}
	vec_free(&(*found)->regions);
	**found = (struct code_map){ .pid = pid, .program = program };
	return 0;
}

int code_maps_find(struct code_maps *maps, pid_t pid, const struct stack_sample *sample,
		   const struct code_map **found)
{
	struct code_map *own;

	TRY(find_own(maps, pid, sample->program, &own));
	if (clock_now() - own->read_at >
	    (own->code_pages == sample->code_pages ? OLDEST_MAP : YOUNGEST_STALE_MAP))
		TRY(read_map(maps, pid, sample, own));
	*found = own->regions.count ? own : NULL;
	/* A child that was gone too soon had its parent's. */
	vec_for_each(map, &maps->maps)
		if (!*found && map->regions.count && map->program == sample->program &&
		    map->code_pages == sample->code_pages)
			*found = map;
	return 0;
}

const struct code_region *code_map_region(const struct code_map *map, uint64_t address)
{
	size_t after = vec_partition(&map->regions, region, region->range.start <= address);

	return after && range_contains(map->regions.items[after - 1].range, address)
		       ? &map->regions.items[after - 1]
		       : NULL;
}
