#include "process/image.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"

static int image_create(struct binary_cache *cache, pid_t pid, pid_t thread, struct image **out)
{
	struct image *image = *out = calloc(1, sizeof(*image));

	if (!image)
		return fail_memory();
	*image = (struct image){
		.pid = pid,
		.thread = thread,
		.memory_fd = pid ? open(PROC_PATH(thread, "mem"), O_RDONLY | O_CLOEXEC) : -1,
		.cache = cache,
		.owns_cache = !cache
	};
	return cache ? 0 : binary_cache_create(false, &image->cache);
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	vec_for_each(module, &image->modules)
		module_release(*module);
	vec_free(&image->modules);
	code_mappings_deinit(&image->mappings);
	cleanup_fd(&image->memory_fd);
	if (image->owns_cache)
		binary_cache_destroy(image->cache);
	free(image);
}

/* Takes over the hold on it, also on failure. */
static int add_module(struct image *image, struct module *module)
{
	int result = vec_push(&image->modules, module);

	if (result < 0)
		module_release(module);
	return result;
}

uint64_t image_bias(const struct image *image, const struct module *module)
{
	vec_for_each(mapping, &image->mappings.list)
		vec_for_each(segment, &module->file.segments)
			if (mapping->module == module && segment->is_code &&
			    mapping->file_offset < segment->file_offset + segment->size)
				return mapping->start - mapping->file_offset +
				       segment->file_offset - segment->address;
	return 0;
}

static bool is_same_file(const struct code_mapping *a, const struct code_mapping *b)
{
	return a->device == b->device && a->inode == b->inode;
}

static int add_mapped_module(struct image *image, const struct code_mapping *mapping,
			     bool is_executable)
{
	struct module *module = binary_cache_find(image->cache, mapping->device, mapping->inode);

	if (!module) {
		struct module_origin origin = { mapping->path, image->thread, mapping->device,
						mapping->inode, is_executable };
		int fd = code_mapping_open(mapping, image->thread);

		TRY(fd);
		TRY(binary_cache_open(image->cache, fd, &origin, &module));
	}
	TRY(add_module(image, module));
	vec_for_each(each, &image->mappings.list)
		if (is_same_file(each, mapping))
			each->module = module;
	return 0;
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

		if (result == -ENOMEM || result == -ESRCH)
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
		return;
	}
}

int image_create_view(struct binary_cache *cache, pid_t pid, struct image **out)
{
	AUTO(image) image = NULL;
	pid_t thread = process_live_thread(pid);

	TRY(image_create(cache, pid, thread, &image));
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
	struct module *module;

	if (fd < 0)
		return fail(errno, "cannot open %s: %s; check the path, or name a process with -p",
			    path, strerror(errno));
	TRY(image_create(NULL, 0, 0, &image));
	TRY(binary_cache_open(image->cache, take_fd(&fd), &(struct module_origin){ .path = path },
			      &module));
	TRY(add_module(image, module));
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

	if (image_read_word(image, slot + image_bias(image, importer), &bound)) {
		vec_for_each(module, &image->modules) {
			uint64_t address = bound - image_bias(image, *module);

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
