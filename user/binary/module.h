/* One program or library, with all that is known about its code. */
#pragma once

#include <sys/stat.h>

#include "binary/debug_file.h"
#include "binary/eh_frame.h"
#include "binary/elf_file.h"
#include "binary/go_lines.h"
#include "binary/inlines.h"
#include "binary/markers.h"
#include "binary/prototype.h"
#include "binary/source_lines.h"
#include "binary/symbol_table.h"

enum file_state {
	FILE_UNGUARDED,
	FILE_LEASED, /* so it cannot be written without our knowing first */
	FILE_BEING_WRITTEN,
	FILE_CHANGED, /* for good: what is there now is another module */
};

/* Where a file was found. */
struct module_origin {
	const char *path;
	pid_t pid;		/* that maps it, or 0 */
	uint64_t device, inode; /* as that process's map gives them */
	bool is_executable;	/* of that process */
};

/* What one version of a file says. That never changes, so any thread may read it. */
struct module {
	char *path;
	const char *name;     /* the file's */
	char started_as[256]; /* an executable's name on its first command line, or empty */
	uint64_t device, inode;
	struct stat status; /* of the file, from before it was read */
	bool has_stripped_names;
	struct elf_file file;
	struct debug_file debug;
	struct symbol_table symbols;
	struct eh_frame eh_frame;
	struct markers markers; /* by address */

	/* Read at the first question, through a handle of their own. */
	pthread_mutex_t lines_lock;
	Elf *lines_elf;
	struct debug_file lines_file; /* of a file that has its names, and no DWARF */
	pid_t first_pid;	      /* in whose root that is looked for */
	struct source_lines lines;
	struct inlines inlines;
	struct go_lines go_lines;

	/* The cache's bookkeeping. */
	struct binary_cache *cache;
	uint64_t serial; /* never used twice */
	size_t holders;
	_Atomic enum file_state file_state;
	uint64_t decoded_bytes; /* bounds the work that one file can cause */
};

/* For the cache. Takes over `fd`, also on failure. */
int module_create(int fd, const struct module_origin *origin, struct module **module);
void module_destroy(struct module *module);
DEFINE_CLEANUP(module)

/* Looks elsewhere for the names of a stripped file. Call it before any symbol is kept, and
 * before a second thread uses the module. */
int module_find_stripped_names(struct module *module, pid_t pid);
/* The source file of the function that starts at `address`, or NULL. */
const char *module_find_source(struct module *module, uint64_t address, int *line);
/* The strings last as long as the module. */
int module_find_frames(struct module *module, uint64_t address, struct source_frames *frames);
/* Of the function that starts at `address`. */
void module_find_prototype(struct module *module, uint64_t address, struct prototype *prototype);
/* "file+0x1234", for a function that has no name. */
void module_name_address(const struct module *module, uint64_t address, char *out, size_t size);

/* Asks the file system, which also counts a change of mode or owner. */
bool module_file_has_changed(const struct module *module);

static inline bool module_is_unchanged(const struct module *module)
{
	return module->file_state <= FILE_LEASED;
}

bool module_has_marker_at(const struct module *module, uint64_t address);
/* The loader, or a C or C++ runtime library. */
bool module_is_runtime(const struct module *module);
bool module_is_system_library(const struct module *module);
/* By file name, soname or the name it was started under; by path if `glob` has a slash. */
bool module_matches(const struct module *module, const char *glob);

/* Tells apart any two places in the files of one cache. */
static inline uint64_t module_place_key(const struct module *module, uint64_t address)
{
	return (module->serial << 40) + address;
}
