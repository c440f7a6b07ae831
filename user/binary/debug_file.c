#include "binary/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "base/procfs.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LARGEST_UNPACKED (256U << 20)
#define LARGEST_CHECKSUMMED (UINT64_C(4) << 30)

struct search {
	Elf *elf;
	const char *build_id;
	const char *link; /* the debug link's file name, or NULL */
	GElf_Word checksum;
};

static bool has_checksum(int fd, GElf_Word expected)
{
	unsigned char block[65536];
	uLong checksum = crc32(0, NULL, 0);
	uint64_t at = 0;

	for (ssize_t size;
	     at < LARGEST_CHECKSUMMED && (size = pread(fd, block, sizeof(block), (off_t)at)) > 0;
	     at += (uint64_t)size)
		checksum = crc32(checksum, block, (uInt)size);
	return checksum == expected;
}

/* Another build's symbols would put probes in the middle of instructions. */
static bool is_same_build(const struct search *search, Elf *elf, int fd)
{
	const void *id, *wanted;
	ssize_t size = dwelf_elf_gnu_build_id(search->elf, &wanted);

	if (size <= 0)
		return search->link && has_checksum(fd, search->checksum);
	return dwelf_elf_gnu_build_id(elf, &id) == size && memcmp(id, wanted, (size_t)size) == 0;
}

/* Takes over `fd`, which may be an error. */
static bool use_if_it_matches(struct debug_file *debug, const struct search *search, int fd)
{
	Elf *elf = NULL;
	GElf_Shdr header;

	if (fd >= 0 && elf_open(fd, "a debug file", &elf) == 0 && is_same_build(search, elf, fd) &&
	    elf_find_section(elf, ".symtab", &header)) {
		*debug = (struct debug_file){ .elf = elf, .fd = fd };
		return true;
	}
	elf_end(elf);
	cleanup_fd(&fd);
	return false;
}

static bool search_root(struct debug_file *debug, const struct search *search, const char *path,
			pid_t pid)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_DIRECTORY, "" } };
	AUTO_CLOSE int root = procfs_open_root(pid);
	const char *id = search->build_id;
	char candidate[PATH_MAX];

	snprintf(candidate, sizeof(candidate), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id,
		 *id ? id + 2 : "");
	if (*id && use_if_it_matches(debug, search, procfs_open_in_root(root, candidate)))
		return true;
	for (size_t i = 0; search->link && i < ARRAY_SIZE(places); i++) {
		snprintf(candidate, sizeof(candidate), "%s%.*s%s%s", places[i][0],
			 (int)(basename(path) - path), path, places[i][1], search->link);
		if (use_if_it_matches(debug, search, procfs_open_in_root(root, candidate)))
			return true;
	}
	return false;
}

/* The client is loaded only on request, as it brings in a web library. */
static int download(const char *build_id)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers || !*build_id)
		return -ENOENT;

	void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	int (*find)(void *, const char *, int, char **) =
		library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	void (*end)(void *) = library ? dlsym(library, "debuginfod_end") : NULL;
	void *client = begin && find && end ? begin() : NULL;

	if (!client) {
		log_info("ignoring DEBUGINFOD_URLS, as its client is missing; install "
			 "libdebuginfod1");
		return -ENOENT;
	}

	int fd = find(client, build_id, 0, NULL);

	end(client);
	return fd;
}

static Elf *open_unpacked(uint8_t *bytes, size_t size)
{
	Elf *elf = elf_memory((char *)bytes, size);

	if (elf && elf_sections_fit(elf, size))
		return elf;
	elf_end(elf);
	return NULL;
}

/* The unpacked size is not recorded up front, so the room doubles until it fits. */
static void unpack_mini_debug_info(struct debug_file *debug, Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *packed = elf_rawdata(elf_find_section(elf, ".gnu_debugdata", &header), NULL);

	for (size_t room = 1U << 20; packed && packed->d_buf && room <= LARGEST_UNPACKED;
	     room *= 2) {
		AUTO_FREE uint8_t *bytes = malloc(room);
		uint64_t max_memory = LARGEST_UNPACKED;
		size_t used = 0, size = 0;
		lzma_ret result =
			bytes ? lzma_stream_buffer_decode(&max_memory, 0, NULL, packed->d_buf,
							  &used, packed->d_size, bytes, &size, room)
			      : LZMA_MEM_ERROR;

		if (result == LZMA_OK && (debug->elf = open_unpacked(bytes, size)))
			debug->unpacked = TAKE(bytes);
		if (result != LZMA_BUF_ERROR)
			return;
	}
}

void debug_file_init(struct debug_file *debug, Elf *elf, const char *build_id, const char *path,
		     pid_t pid)
{
	AUTO_FREE char *absolute = pid ? NULL : realpath(path, NULL);
	struct search search = { .elf = elf, .build_id = build_id };

	*debug = (struct debug_file){ 0 };
	search.link = dwelf_elf_gnu_debuglink(elf, &search.checksum);
	if ((pid && search_root(debug, &search, path, pid)) ||
	    search_root(debug, &search, absolute ?: path, getpid()) ||
	    use_if_it_matches(debug, &search, download(build_id)))
		return;
	unpack_mini_debug_info(debug, elf);
}

void debug_file_deinit(struct debug_file *debug)
{
	if (debug->elf && !debug->unpacked)
		close(debug->fd);
	elf_end(debug->elf);
	free(debug->unpacked);
}
