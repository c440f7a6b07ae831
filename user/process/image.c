#include "process/image.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"

static int image_create(pid_t pid, pid_t thread, struct image **image)
{
	*image = calloc(1, sizeof(**image));
	if (!*image)
		return fail_memory();
	(*image)->pid = pid;
	(*image)->thread = thread;
	pthread_mutex_init(&(*image)->lock, NULL);
	(*image)->memory_fd = pid ? open(PROC_PATH(thread, "mem"), O_RDONLY | O_CLOEXEC) : -1;
	return 0;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	vec_for_each(module, &image->modules)
		if (!image->owner)
			module_destroy(*module);
	vec_free(&image->modules);
	code_mappings_deinit(&image->mappings);
	cleanup_fd(&image->memory_fd);
	free(image);
}

static int add_module(struct image *image, int fd, const char *path,
		      const struct code_mapping *mapping)
{
	AUTO(module) module = NULL;

	TRY(module_create(fd, path, &module));
	module->serial = image->modules.count;
	module->device = mapping ? mapping->device : 0;
	module->inode = mapping ? mapping->inode : 0;
	pthread_mutex_lock(&image->lock);

	int result = vec_push(&image->modules, module);

	pthread_mutex_unlock(&image->lock);
	if (result == 0)
		module = NULL;
	return result;
}

static void set_bias(struct module *module, const struct code_mapping *mapping)
{
	vec_for_each(segment, &module->file.segments) {
		if (segment->is_code &&
		    mapping->file_offset < segment->file_offset + segment->size) {
			module->bias = mapping->start - mapping->file_offset +
				       segment->file_offset - segment->address;
			return;
		}
	}
}

static void note_started_name(struct module *module, pid_t pid)
{
	char command[PATH_MAX];

	procfs_read(PROC_PATH(pid, "cmdline"), command, sizeof(command));
	command[strcspn(command, " :")] = '\0';
	snprintf(module->started_as, sizeof(module->started_as), "%s", basename(command));
}

/* A file can be overwritten in place, and is another module then. */
static bool is_current(const struct module *module)
{
	if (module->file_state == FILE_UNGUARDED)
		return !module_file_has_changed(module);
	return module->file_state != FILE_CHANGED;
}

static struct module *find_known(const struct image *image, const struct code_mapping *mapping)
{
	vec_for_each(module, &image->modules)
		if ((*module)->device == mapping->device && (*module)->inode == mapping->inode &&
		    is_current(*module))
			return *module;
	return NULL;
}

static bool is_same_file(const struct code_mapping *a, const struct code_mapping *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static int add_mapped_module(struct image *image, const struct code_mapping *mapping,
			     bool is_executable)
{
	struct image *owner = image->owner ?: image;
	struct module *module = find_known(owner, mapping);

	if (!module) {
		int fd = code_mapping_open(mapping, image->thread);

		TRY(fd);
		TRY(add_module(owner, fd, mapping->path, mapping));
		module = *vec_last(&owner->modules);
	}
	set_bias(module, mapping);
	if (is_executable)
		note_started_name(module, image->thread);
	vec_for_each(each, &image->mappings.list)
		if (is_same_file(each, mapping))
			each->module = module;
	return image->owner ? vec_push(&image->modules, module) : 0;
}

static const struct code_mapping *find_executable(const struct code_mappings *mappings, pid_t pid)
{
	char path[PATH_MAX] = "";

	if (readlink(PROC_PATH(pid, "exe"), path, sizeof(path) - 1) > 0) {
		vec_for_each(mapping, &mappings->list) {
			if (!text_starts_with(path, mapping->path))
				continue;

			const char *rest = path + strlen(mapping->path);

			if (!*rest || strcmp(rest, " (deleted)") == 0)
				return mapping;
		}
	}
	return mappings->list.items;
}

static int add_libraries(struct image *image)
{
	vec_for_each(mapping, &image->mappings.list) {
		const struct code_mapping *first = image->mappings.list.items;

		while (!is_same_file(first, mapping))
			first++;
		if (first != mapping || mapping->module)
			continue;

		int result = add_mapped_module(image, mapping, false);

		if (result == -ENOMEM)
			return result;
		if (result < 0 && !(mapping->problem = strdup(error_message())))
			return fail_memory();
	}
	return 0;
}

/* To the kernel, the executable of "ld.so PROGRAM" is the loader. */
static void put_program_first(struct image *image)
{
	struct module *loader = image->modules.items[0];

	if (loader->file.has_interpreter || !module_is_runtime(loader))
		return;
	vec_for_each(module, &image->modules) {
		struct module *program = *module;

		if (!program->file.has_interpreter || program->file.soname)
			continue;
		image->modules.items[0] = program;
		*module = loader;
		if (!image->owner) {
			loader->serial = program->serial;
			program->serial = 0;
		}
		return;
	}
}

int image_create_view(struct image *owner, pid_t pid, struct image **out)
{
	AUTO(image) image = NULL;
	pid_t thread = process_live_thread(pid);

	TRY(image_create(pid, thread, &image));
	image->owner = owner;
	TRY(code_mappings_init(&image->mappings, thread));
	if (!image->mappings.list.count)
		return process_fail_access(pid, ESRCH);
	TRY(add_mapped_module(image, find_executable(&image->mappings, thread), true));
	TRY(add_libraries(image));
	put_program_first(image);
	*out = TAKE(image);
	return 0;
}

int image_create_from_process(pid_t pid, struct image **image)
{
	return image_create_view(NULL, pid, image);
}

int image_create_from_file(const char *path, struct image **out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	AUTO(image) image = NULL;

	if (fd < 0)
		return fail(errno, "cannot open %s: %s; check the path, or name a process with -p",
			    path, strerror(errno));
	TRY(image_create(0, 0, &image));
	TRY(add_module(image, take_fd(&fd), path, NULL));
	*out = TAKE(image);
	return 0;
}

bool image_has_go(const struct image *image)
{
	vec_for_each(module, &image->modules)
		if ((*module)->file.is_go)
			return true;
	return false;
}

bool image_maps(const struct image *image, const struct module *module)
{
	vec_for_each(each, &image->modules)
		if (*each == module)
			return true;
	return false;
}

static bool image_read_word(const struct image *image, uint64_t address, uint64_t *word)
{
	return image->memory_fd >= 0 &&
	       pread(image->memory_fd, word, sizeof(*word), (off_t)address) == sizeof(*word);
}

/* What the loader chose, which accounts for interposition and ifuncs. */
static struct code_location find_bound(const struct image *image, const struct module *importer,
				       uint64_t slot)
{
	uint64_t bound;

	if (image_read_word(image, slot + importer->bias, &bound)) {
		vec_for_each(module, &image->modules) {
			uint64_t address = bound - (*module)->bias;

			if (elf_file_is_code(&(*module)->file, address) &&
			    !elf_file_is_stub(&(*module)->file, address))
				return (struct code_location){ *module, address };
		}
	}
	return (struct code_location){ 0 };
}

/* What the loader is likely to choose: the runtime libraries come last in its order. */
static struct code_location find_exported(const struct image *image, const char *name)
{
	for (int runtimes = 0; runtimes <= 1; runtimes++) {
		vec_for_each(module, &image->modules) {
			const struct symbol *symbol =
				symbol_table_export(&(*module)->symbols, name);

			if (symbol && module_is_runtime(*module) == runtimes)
				return (struct code_location){ symbol->is_resolver ? NULL : *module,
							       symbol->address };
		}
	}
	return (struct code_location){ 0 };
}

struct code_location image_resolve_import(const struct image *image, const struct module *module,
					  uint64_t slot)
{
	struct code_location bound = find_bound(image, module, slot);
	const char *name = symbol_table_import(&module->symbols, slot);

	return bound.module || !name ? bound : find_exported(image, name);
}
