/* Targets that are named by what they are, so that they take in processes that start later. */
#pragma once

#include "process/process.h"

#define TARGET_NAME_SIZE 96

enum selector_kind {
	SELECT_NAME,
	SELECT_CGROUP,
	SELECT_UNIT,
	SELECT_CONTAINER,
	SELECT_POD,
};

struct selectors {
	VEC(struct selector {
		enum selector_kind kind;
		char *value;
	}) list;
};

/* Checks the value, and brings its usual spellings to one. */
int selectors_add(struct selectors *selectors, enum selector_kind kind, const char *value);
void selectors_deinit(struct selectors *selectors);

/* Whether one takes in the process. Then `target` is what reports call it. */
bool selectors_match(const struct selectors *selectors, pid_t pid, char target[TARGET_NAME_SIZE]);
/* The same for one path of /proc/PID/cgroup. */
bool selector_matches_cgroup(const struct selector *selector, const char *path);
/* All that match now, the oldest first. */
int selectors_find(const struct selectors *selectors, struct pids *found);

/* What a process's cgroup says of where it runs. Either may be empty. */
struct placement {
	char container[65], pod[37];
};

struct placement placement_of(pid_t pid);
