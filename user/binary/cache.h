/*
 * The one cache of open files, so that each is read once for all processes and threads. A module is
 * freed soon after its last holder releases it. Safe from any thread.
 */
#pragma once

#include "binary/module.h"

struct binary_cache;

struct module_list {
	VEC(struct module *) list;
};

/* Names cannot be added to a module that threads share, so `finds_stripped_names` adds them first.
 */
int binary_cache_create(bool finds_stripped_names, struct binary_cache **cache);
/* Every module must have been released. */
void binary_cache_destroy(struct binary_cache *cache);

/* Holds and returns the module of the file as it is now, or returns NULL. */
struct module *binary_cache_find(struct binary_cache *cache, uint64_t device, uint64_t inode);
/* Reads a file, and holds its module. Takes over `fd`, also on failure. */
int binary_cache_open(struct binary_cache *cache, int fd, const struct module_origin *origin,
		      struct module **module);
size_t binary_cache_count(struct binary_cache *cache);

/* For a module that the caller holds already. */
struct module *module_hold(struct module *module);
void module_release(struct module *module);
