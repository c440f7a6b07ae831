/* All the code of a process, or of one file on its own. */
#pragma once

#include <pthread.h>

#include <sys/types.h>

#include "binary/module.h"
#include "process/process.h"

struct image {
	pid_t pid;     /* 0 for a file */
	pid_t thread;  /* through which it was read: the same, unless the main thread has exited */
	int memory_fd; /* read-only, or -1 */
	VEC(struct module *) modules; /* the executable is first */
	struct code_mappings mappings;
	pthread_mutex_t lock; /* one thread adds to an owner, and others hold this to read it */
	struct image *owner;  /* of the modules, if this is a view */
};

struct code_location {
	struct module *module; /* NULL if unknown */
	uint64_t address;      /* in the file */
};

int image_create_from_process(pid_t pid, struct image **image);
int image_create_from_file(const char *path, struct image **image);
/* What a process maps now. Files that `owner` knows are shared, and new ones are added to it. */
int image_create_view(struct image *owner, pid_t pid, struct image **view);
void image_destroy(struct image *image);
DEFINE_CLEANUP(image)

bool image_has_go(const struct image *image);
bool image_maps(const struct image *image, const struct module *module);

/* The function that `module` reaches through its import slot at `slot`. */
struct code_location image_resolve_import(const struct image *image, const struct module *module,
					  uint64_t slot);
