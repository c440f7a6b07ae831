/* Code that serves a language or an allocator, and what is known of each language's runtime. */
#pragma once

#include "base/error.h"
#include "binary/demangle.h"
#include "binary/module.h"
#include "runtime_layout.h"

/* What it means that a function is on a stack. */
enum frame_trait {
	TRAIT_COLLECTS = 1 << 0,   /* garbage */
	TRAIT_EVENT_LOOP = 1 << 1, /* so all other clients wait for what it calls */
	TRAIT_BACKGROUND = 1 << 2, /* outside a request, no client waits for it */
	TRAIT_PAUSES = 1 << 3,	   /* it has stopped the program's threads */
	TRAIT_IS_MANY = 1 << 4,	   /* a run of such frames is shown as one */
	TRAIT_IS_STUB = 1 << 5,	   /* it only passes a call on, so it is not shown as a caller */
};

/* A process's memory. Nothing that is read from it can be trusted. */
struct target_memory {
	/* Returns how many bytes from `address` on could be read. */
	size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
};

enum code_origin {
	CODE_PROGRAM,
	CODE_LIBRARY,
	CODE_RUNTIME,
};

/* A function that no file has as machine code. */
struct code_name {
	struct function_name function;
	char file[512];	      /* or empty */
	int line, first_line; /* or 0 */
	enum code_origin origin;
};

#define MAX_PARK_REASONS 64
#define PARK_REASON_SIZE 48

/* A language's runtime in one program. */
struct runtime {
	const struct language *language;
	struct module *module; /* that has it */
	uint64_t bias;
	struct runtime_layout layout;
	char problem[ERROR_MESSAGE_SIZE]; /* for the user, or empty */
	union {
		struct {
			const struct python_version *version;
			uint64_t code_type, string_type, bytes_type;
		} python;
		char park_reasons[MAX_PARK_REASONS][PARK_REASON_SIZE];
	};
};

/* Each has a file of its own. Only the first three members are required. */
struct language {
	const char *name;
	bool (*is_in)(struct module *module);
	/* Fills in the layout, or the problem. Returns 1 if the runtime has yet to start. */
	int (*open)(struct runtime *runtime, const struct target_memory *memory);
	/* For a runtime that keeps its own frames. False if the memory no longer has that code. */
	bool (*name_frame)(const struct runtime *runtime, const struct target_memory *memory,
			   const struct runtime_frame *frame, struct code_name *name);
	const char *evaluator; /* the native function that interprets a script */
	/* For one that generates code: reads its entry in a perf map. */
	void (*name_generated)(const char *entry, struct code_name *name);
	const char *map_advice;
	bool map_is_snapshot;
	const char
		*lock_name; /* of the layout's lock; without one, it is where threads are paused */
	/* By the start of a function's name. The list ends with a NULL. */
	const struct function_traits {
		const char *prefix;
		unsigned traits;
	} * traits;
};

extern const struct language go_language, python_language, node_language, java_language;

/* The language whose runtime the file has, or NULL. */
const struct language *language_find(struct module *module);
/* `name` is demangled. */
unsigned runtime_traits(const char *name);
/* Whose code a function is, by its name and its source file, which may be NULL. */
enum code_origin runtime_code_origin(const struct module *module, const char *symbol,
				     const char *file);

/* `symbol` is as it is in the file, and empty for a function that has no name. */
bool runtime_owns(const struct module *module, const char *symbol);
/* Whether the file is an interpreter or a virtual machine, so that nearly all of it is hot in turn.
 */
bool runtime_is_interpreter(const struct module *module);

/* In the process. Empty if the runtime's file has no such variable. */
struct address_range runtime_variable(const struct runtime *runtime, const char *name);
/* 0 if it cannot be read. */
uint64_t target_number(const struct target_memory *memory, uint64_t address, size_t size);
