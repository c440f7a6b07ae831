/* The code that a process mapped at one moment, or one file on its own. */
#pragma once

#include <sys/types.h>

#include "binary/cache.h"
#include "process/process.h"

struct image {
	pid_t pid;     /* 0 for a file */
	pid_t thread;  /* through which it was read: the same, unless the main thread has exited */
	int memory_fd; /* read-only, or -1 */
	VEC(struct module *) modules; /* held; the executable is first */
	struct code_mappings mappings;
	struct binary_cache *cache;
	bool owns_cache;
};

struct code_location {
	struct module *module; /* NULL if unknown */
	uint64_t address;      /* in the file */
};

/* These two have a cache of their own. */
int image_create_from_process(pid_t pid, struct image **image);
int image_create_from_file(const char *path, struct image **image);
int image_create_view(struct binary_cache *cache, pid_t pid, struct image **view);
void image_destroy(struct image *image);
DEFINE_CLEANUP(image)

bool image_has_go(const struct image *image);
bool image_maps(const struct image *image, const struct module *module);
/* An address in the process minus the same address in the file. */
uint64_t image_bias(const struct image *image, const struct module *module);

/* The function that `module` reaches through its import slot at `slot`. */
struct code_location image_resolve_import(const struct image *image, const struct module *module,
					  uint64_t slot);
