/* A watch's directory. It has each incident's first and worst trace, and the oldest give way. */
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "process/invoker.h"
#include "watch/kept_files.h"

struct store_options {
	const char *path;
	uint64_t max_bytes;
	struct invoker owner;
	bool is_private;
};

/* One thread writes, and any may ask. */
struct store {
	struct store_options options;
	int directory;
	pthread_mutex_t lock;
	struct kept_files files;
	uint64_t bytes, summary_bytes;
	_Atomic uint64_t evicted;
};

/* Makes the directory, and fails if another watch has it. Always call store_deinit(). */
int store_init(struct store *store, const struct store_options *options);
void store_deinit(struct store *store);

/* Its microseconds are 0 if the incident has none. */
struct kept_file store_worst(struct store *store, uint32_t incident);
/* A file appears whole or not at all. The first returns false if a worse one is there by now. */
int store_add(struct store *store, struct kept_file file, FILE *contents);
int store_replace_summary(struct store *store, FILE *contents);
/* NULL, with errno set, on failure. */
FILE *store_open(int directory, const char *name);
