#include "collect/jit_maps.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "process/process.h"

#define MAX_MAPS 64
#define SEARCH_PERIOD (250 * MILLISECOND)

static void jit_map_deinit(struct jit_map *map)
{
	cleanup_fd(&map->fd);
	perf_map_deinit(&map->names);
}

void jit_maps_deinit(struct jit_maps *maps)
{
	vec_for_each(map, &maps->list)
		jit_map_deinit(map);
	vec_free(&maps->list);
}

static uint64_t age_of(const struct stat *file)
{
	uint64_t now = clock_read(CLOCK_REALTIME),
		 changed =
			 (uint64_t)file->st_mtim.tv_sec * SECOND + (uint64_t)file->st_mtim.tv_nsec;

	return now - MIN(now, changed);
}

/* Anyone can write to /tmp, and an earlier process with that id may have left its map there. */
static bool is_of_process(int fd, pid_t pid)
{
	struct process_stat process;
	struct stat file;
	unsigned long long user;

	if (fstat(fd, &file) < 0 || process_read_stat(pid, &process) < 0 ||
	    procfs_number(PROC_PATH(pid, "status"), "Uid:", 10, &user) < 0)
		return false;

	uint64_t started = process.start_ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));

	return (!file.st_uid || file.st_uid == user) &&
	       age_of(&file) + started < clock_read(CLOCK_BOOTTIME) + SECOND / 10;
}

/* The file is named after the id that the process has in its own namespace. */
static int open_perf_map(pid_t pid)
{
	char ids[256], path[300];
	AUTO_CLOSE int root = procfs_open_root(pid);

	if (procfs_field(PROC_PATH(pid, "status"), "NSpid:", ids, sizeof(ids)) < 0)
		return -1;

	const char *last = strrchr(ids, '\t');

	snprintf(path, sizeof(path), "/tmp/perf-%ld.map", strtol(last ?: ids, NULL, 10));

	AUTO_CLOSE int fd = procfs_open_in_root(root, path);

	return fd >= 0 && is_of_process(fd, pid) ? take_fd(&fd) : -1;
}

static int open_jitdump(pid_t pid)
{
	CLEANUP(code_mappings_deinit) struct code_mappings mappings = { 0 };

	code_mappings_init(&mappings, pid);
	vec_for_each(mapping, &mappings.list)
		if (perf_map_is_jitdump(mapping->path))
			return MAX(code_mapping_open(mapping, pid), -1);
	return -1;
}

static int find_or_add(struct jit_maps *maps, pid_t pid, uint64_t program, struct jit_map **found)
{
	struct jit_map added = { .pid = pid, .program = program, .fd = -1 };

	*found = maps->list.items;
	vec_for_each(map, &maps->list) {
		if (map->pid == pid && map->program == program) {
			*found = map;
			return 0;
		}
		if (map->used_at < (*found)->used_at)
			*found = map;
	}
	if (!*found || maps->list.count < MAX_MAPS) {
		TRY(vec_push(&maps->list, added));
		*found = vec_last(&maps->list);
	} else {
		jit_map_deinit(*found);
		**found = added;
	}
	return 0;
}

int jit_maps_find(struct jit_maps *maps, pid_t pid, uint64_t program, uint64_t time,
		  const struct jit_map **found)
{
	struct jit_map *map;
	struct stat file;

	TRY(find_or_add(maps, pid, program, &map));
	*found = map;
	map->used_at = clock_now();
	if (map->fd < 0 && map->used_at > map->opened_at + SEARCH_PERIOD) {
		map->opened_at = map->used_at;
		map->fd = open_perf_map(pid);
		if (map->fd < 0)
			map->fd = open_jitdump(pid);
	}
	if (map->fd < 0 || time < map->names.read_at || fstat(map->fd, &file) < 0)
		return 0;
	map->age = age_of(&file);
	return perf_map_update(&map->names, map->fd, map->used_at);
}
