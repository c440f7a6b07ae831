#include "runtime/perf_map.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/error.h"

#define REGION_SHIFT 14
#define MAX_CODE_SIZE (16U << 20)
#define MAX_LINKS (1U << 20)
#define MAX_NAME 1024
#define MAX_NAME_BYTES (64U << 20)
/* Of a longer perf map only the end is read. An older entry cannot hide a newer one. */
#define MAX_FIRST_READ (48U << 20)
#define BLOCK_SIZE (64U << 10)
#define MAX_BLOCKS_AT_ONCE 16384

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_HEADER 40
#define JITDUMP_HAS_CPU_CLOCK 1
#define RECORD_HEADER 16
enum {
	RECORD_LOAD,
	RECORD_MOVE
};

/* One reading of the file. A jitdump's records have times of their own. */
struct reading {
	struct perf_map *map;
	uint64_t after, before;
	bool has_times;
};

bool perf_map_is_jitdump(const char *path)
{
	return fnmatch("*/jit-[0-9]*.dump*", path, 0) == 0;
}

void perf_map_deinit(struct perf_map *map)
{
	vec_free(&map->entries);
	vec_free(&map->names);
	vec_free(&map->lists);
	vec_free(&map->links);
	idmap_deinit(&map->list_of_region);
	*map = (struct perf_map){ 0 };
}

/* Link 0 ends a list. */
static int link_entry(struct perf_map *map, uint64_t region, uint32_t entry)
{
	uint32_t list = (uint32_t)map->lists.count;

	TRY(vec_cover(&map->links, 0));
	if (!idmap_find(&map->list_of_region, region, &list)) {
		TRY(vec_push(&map->lists, 0));
		TRY(idmap_add(&map->list_of_region, region, list));
	}
	TRY(vec_push(&map->links, (struct perf_map_link){ entry, map->lists.items[list] }));
	map->lists.items[list] = (uint32_t)map->links.count - 1;
	return 0;
}

static int add_entry(struct perf_map *map, struct perf_map_entry entry, const char *name,
		     size_t length)
{
	if (!entry.size || entry.size > MAX_CODE_SIZE || entry.start + entry.size < entry.start)
		return 0;
	if (map->links.count > MAX_LINKS || map->names.count > MAX_NAME_BYTES) {
		map->left_out++;
		return 0;
	}
	length = strnlen(name, MIN(length, MAX_NAME));
	entry.name = map->names.count;
	TRY(vec_cover(&map->names, entry.name + length));
	memcpy(map->names.items + entry.name, name, length);
	TRY(vec_push(&map->entries, entry));
	for (uint64_t region = entry.start >> REGION_SHIFT;
	     region <= (entry.start + entry.size - 1) >> REGION_SHIFT; region++)
		TRY(link_entry(map, region, (uint32_t)map->entries.count - 1));
	return 0;
}

/* "START SIZE NAME", with the numbers in hex. */
static int add_line(const struct reading *reading, const char *line)
{
	struct perf_map_entry entry = { .after = reading->after, .before = reading->before };
	char *size, *name;

	entry.start = strtoull(line, &size, 16);
	entry.size = strtoull(size, &name, 16);
	name += strspn(name, " \t");
	return size == line || !*name ? 0
				      : add_entry(reading->map, entry, name, strcspn(name, "\r"));
}

/* The take_ functions say how far they got in the block, which may be past its end. */
static int take_lines(const struct reading *reading, char *block, size_t size, uint64_t *taken)
{
	for (char *end; (end = memchr(block + *taken, '\n', size - *taken));) {
		*end = '\0';
		TRY(add_line(reading, block + *taken));
		*taken = (uint64_t)(end + 1 - block);
	}
	if (!*taken && size == BLOCK_SIZE)
		*taken = size;
	return 0;
}

static int add_record(const struct reading *reading, uint64_t kind, uint64_t time,
		      struct cursor body)
{
	struct perf_map_entry entry = { .after = reading->has_times ? time : reading->after,
					.before = reading->has_times ? time : reading->before };
	char name[MAX_NAME];

	cursor_unsigned(&body, 8); /* the process and the thread */
	cursor_unsigned(&body, 8); /* the new address again */

	uint64_t old_start = kind == RECORD_MOVE ? cursor_unsigned(&body, 8) : 0;

	entry.start = cursor_unsigned(&body, 8);
	entry.size = cursor_unsigned(&body, 8);
	cursor_unsigned(&body, 8); /* a serial number */
	if (body.overrun)
		return 0;
	if (kind == RECORD_LOAD)
		return add_entry(reading->map, entry, (const char *)body.at, cursor_left(&body));

	const struct perf_map_entry *moved = perf_map_find(reading->map, old_start, entry.before);

	snprintf(name, sizeof(name), "%s", moved ? perf_map_name(reading->map, moved) : "");
	return moved ? add_entry(reading->map, entry, name, sizeof(name)) : 0;
}

static int take_records(const struct reading *reading, char *block, size_t size, uint64_t *taken)
{
	while (*taken + RECORD_HEADER <= size) {
		struct cursor record = cursor_over(block + *taken, size - *taken);
		uint64_t kind = cursor_unsigned(&record, 4), length = cursor_unsigned(&record, 4),
			 time = cursor_unsigned(&record, 8);

		/* Of a long record, the start has all but the machine code. */
		if (length < RECORD_HEADER || MIN(length, BLOCK_SIZE) > size - *taken)
			break;
		if (kind <= RECORD_MOVE)
			TRY(add_record(reading, kind, time,
				       cursor_over(record.at, MIN(length - RECORD_HEADER,
								  cursor_left(&record)))));
		*taken += length;
	}
	return 0;
}

static void read_last_bytes(int fd, uint64_t end, uint8_t bytes[64])
{
	memset(bytes, 0, 64);
	if (pread(fd, bytes, MIN(end, 64), (off_t)(end - MIN(end, 64))) < 0)
		memset(bytes, 0, 64);
}

static uint64_t start_of_next_line(int fd, uint64_t offset, char *block)
{
	ssize_t size = pread(fd, block, BLOCK_SIZE, (off_t)offset);
	const char *end = size > 0 ? memchr(block, '\n', (size_t)size) : NULL;

	return end ? offset + (uint64_t)(end + 1 - block) : offset;
}

/* Sets where to read on from. The JVM writes its whole map anew each time. */
static void find_start(struct reading *reading, int fd, uint64_t file_size, char *block)
{
	struct perf_map *map = reading->map;
	uint8_t bytes[sizeof(map->last_bytes)];

	read_last_bytes(fd, JITDUMP_HEADER, bytes);

	struct cursor header = cursor_over(bytes, JITDUMP_HEADER);

	map->is_jitdump = cursor_unsigned(&header, 4) == JITDUMP_MAGIC;
	cursor_unsigned(&header, 4);

	uint64_t header_size = cursor_unsigned(&header, 4);

	reading->has_times = !(bytes[JITDUMP_HEADER - 8] & JITDUMP_HAS_CPU_CLOCK);
	read_last_bytes(fd, map->read_to, bytes);
	if (map->is_jitdump)
		map->read_to = MAX(map->read_to, header_size);
	else if (memcmp(bytes, map->last_bytes, sizeof(bytes)) != 0)
		map->read_to = 0;
	if (!map->is_jitdump && file_size > map->read_to + MAX_FIRST_READ)
		map->read_to = start_of_next_line(fd, file_size - MAX_FIRST_READ, block);
}

int perf_map_update(struct perf_map *map, int fd, uint64_t now)
{
	struct reading reading = { map, map->read_at, map->read_at ? now : 0, false };
	AUTO_FREE char *block = malloc(BLOCK_SIZE);
	struct stat status;

	if (!block)
		return fail_memory();
	map->read_at = now;
	if (fstat(fd, &status) < 0)
		return 0;
	find_start(&reading, fd, (uint64_t)status.st_size, block);
	for (int i = 0; i < MAX_BLOCKS_AT_ONCE; i++) {
		ssize_t size = pread(fd, block, BLOCK_SIZE, (off_t)map->read_to);
		uint64_t taken = 0;

		if (size > 0)
			TRY((map->is_jitdump ? take_records : take_lines)(&reading, block,
									  (size_t)size, &taken));
		if (!taken)
			break;
		map->read_to += taken;
	}
	read_last_bytes(fd, map->read_to, map->last_bytes);
	return 0;
}

const struct perf_map_entry *perf_map_find(const struct perf_map *map, uint64_t address,
					   uint64_t time)
{
	const struct perf_map_entry *unsure = NULL;
	uint32_t list;

	/* An entry that was left out may have replaced any of those that were kept. */
	if (map->left_out || !idmap_find(&map->list_of_region, address >> REGION_SHIFT, &list))
		return NULL;
	for (uint32_t at = map->lists.items[list]; at; at = map->links.items[at].next) {
		const struct perf_map_entry *entry =
			&map->entries.items[map->links.items[at].entry];

		if (address - entry->start >= entry->size || entry->after > time)
			continue;
		if (unsure && strcmp(perf_map_name(map, unsure), perf_map_name(map, entry)) != 0)
			return NULL;
		if (entry->before <= time)
			return entry;
		unsure = entry;
	}
	return unsure;
}
