#include "binary/module.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/procfs.h"
#include "base/text.h"

static int compare_markers(const void *left, const void *right)
{
	return COMPARE(((const struct marker *)left)->address,
		       ((const struct marker *)right)->address);
}

static void note_started_name(struct module *module, pid_t pid)
{
	char command[PATH_MAX];

	procfs_read(PROC_PATH(pid, "cmdline"), command, sizeof(command));
	command[strcspn(command, " :")] = '\0';
	snprintf(module->started_as, sizeof(module->started_as), "%s", basename(command));
}

int module_create(int fd, const struct module_origin *origin, struct module **out)
{
	const char *path = origin->path;
	AUTO(module) module = calloc(1, sizeof(*module));

	if (!module) {
		close(fd);
		return fail_memory();
	}
	pthread_mutex_init(&module->lines_lock, NULL);
	module->device = origin->device;
	module->inode = origin->inode;
	module->first_pid = origin->pid;
	if (origin->is_executable)
		note_started_name(module, origin->pid);
	fstat(fd, &module->status);
	TRY(elf_file_init(&module->file, fd, path));
	module->path = strdup(path);
	if (!module->path)
		return fail_memory();
	module->name = basename(module->path);
	TRY(symbol_table_init(&module->symbols, &module->file));
	TRY(eh_frame_init(&module->eh_frame, &module->file));
	TRY(markers_find(&module->file, &module->markers));
	vec_sort(&module->markers.list, compare_markers);
	*out = TAKE(module);
	return 0;
}

void module_destroy(struct module *module)
{
	if (!module)
		return;
	vec_free(&module->markers.list);
	inlines_deinit(&module->inlines);
	source_lines_deinit(&module->lines);
	debug_file_deinit(&module->lines_file);
	elf_end(module->lines_elf);
	eh_frame_deinit(&module->eh_frame);
	symbol_table_deinit(&module->symbols);
	debug_file_deinit(&module->debug);
	elf_file_deinit(&module->file);
	free(module->path);
	free(module);
}

int module_find_stripped_names(struct module *module, pid_t pid)
{
	GElf_Shdr header;

	if (module->has_stripped_names || elf_find_section(module->file.elf, ".symtab", &header))
		return 0;
	module->has_stripped_names = true;
	debug_file_init(&module->debug, module->file.elf, module->file.build_id, module->path, pid);
	return symbol_table_add_stripped(&module->symbols, &module->file, module->debug.elf);
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return elf_find_section(elf, ".debug_info", &header) ||
	       elf_find_section(elf, ".zdebug_info", &header);
}

/* libelf is not safe for threads, and reading lines changes a handle's sections. */
static Elf *find_dwarf_holder(struct module *module)
{
	if (module->debug.elf || module->lines_elf)
		return module->debug.elf ?: module->lines_file.elf ?: module->lines_elf;
	if (elf_open(module->file.fd, module->path, &module->lines_elf) < 0)
		elf_end(TAKE(module->lines_elf));
	else if (!module->has_stripped_names && !has_dwarf(module->lines_elf))
		debug_file_init(&module->lines_file, module->lines_elf, module->file.build_id,
				module->path, module->first_pid);
	return module->lines_file.elf ?: module->lines_elf;
}

const char *module_find_source(struct module *module, uint64_t address, int *line)
{
	struct source_frames frames;

	LOCK_SCOPE(&module->lines_lock);
	if (module->file.is_go &&
	    go_lines_find(&module->go_lines, &module->file, address, &frames) == 0 &&
	    frames.count) {
		*line = frames.items[0].line;
		return frames.items[0].file;
	}

	Elf *elf = find_dwarf_holder(module);

	return elf ? source_lines_find(&module->lines, elf, address, line) : NULL;
}

int module_find_frames(struct module *module, uint64_t address, struct source_frames *frames)
{
	LOCK_SCOPE(&module->lines_lock);
	frames->count = 0;
	if (module->file.is_go)
		TRY(go_lines_find(&module->go_lines, &module->file, address, frames));

	Elf *elf = frames->count ? NULL : find_dwarf_holder(module);
	Dwarf_Die *unit = elf ? source_lines_unit(&module->lines, elf, address) : NULL;

	return unit ? inlines_find(&module->inlines, unit, address, frames) : 0;
}

void module_find_prototype(struct module *module, uint64_t address, struct prototype *prototype)
{
	LOCK_SCOPE(&module->lines_lock);

	Elf *elf = find_dwarf_holder(module);
	const struct symbol *symbol = symbol_table_find(&module->symbols, address);
	/* A clone, such as "parse.isra.0", takes other arguments than the source says. */
	bool is_clone = symbol && strchr(symbol->name, '.');

	prototype_read(elf && !is_clone ? source_lines_unit(&module->lines, elf, address) : NULL,
		       address, prototype);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* `cp -p` puts the time of the last write back, and an upgrade changes the other by unlinking. */
bool module_file_has_changed(const struct module *module)
{
	const struct stat *was = &module->status;
	struct stat is;

	return fstat(module->file.fd, &is) == 0 &&
	       (is.st_size != was->st_size || !is_same_time(is.st_mtim, was->st_mtim) ||
		(is.st_nlink == was->st_nlink && !is_same_time(is.st_ctim, was->st_ctim)));
}

void module_name_address(const struct module *module, uint64_t address, char *out, size_t size)
{
	snprintf(out, size, "%s+0x%" PRIx64, module->name, address);
}

bool module_has_marker_at(const struct module *module, uint64_t address)
{
	size_t at = vec_partition(&module->markers.list, marker, marker->address < address);

	return at < module->markers.list.count && module->markers.list.items[at].address == address;
}

bool module_is_runtime(const struct module *module)
{
	static const char *const runtimes[] = {
		"ld-linux*",	 "ld-musl-*",	"libc.so*",	  "libc.musl-*",
		"libm.so*",	 "libmvec.so*", "libpthread.so*", "libdl.so*",
		"librt.so*",	 "libutil.so*", "libresolv.so*",  "libgcc_s.so*",
		"libstdc++.so*", "libc++.so*",	"libc++abi.so*",  "libunwind.so*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (fnmatch(runtimes[i], module->file.soname ?: module->name, 0) == 0)
			return true;
	return false;
}

/* "libssl" and "libssl.so" both name libssl.so.3. */
static bool name_matches(const char *name, const char *glob)
{
	char stem[256];

	if (!name || !*name)
		return false;
	snprintf(stem, sizeof(stem), "%s", name);
	while (strcmp(glob, stem) != 0 && fnmatch(glob, stem, 0) != 0) {
		if (!strstr(stem, ".so"))
			return false;
		*strrchr(stem, '.') = '\0';
	}
	return true;
}

bool module_is_system_library(const struct module *module)
{
	return module->file.soname && (text_starts_with(module->path, "/usr/lib") ||
				       text_starts_with(module->path, "/lib"));
}

bool module_matches(const struct module *module, const char *glob)
{
	if (strchr(glob, '/')) {
		AUTO_FREE char *resolved = realpath(glob, NULL);

		return fnmatch(glob, module->path, 0) == 0 ||
		       (resolved && strcmp(resolved, module->path) == 0);
	}
	return name_matches(module->name, glob) || name_matches(module->file.soname, glob) ||
	       name_matches(module->started_as, glob);
}
