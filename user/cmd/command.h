/* A command is a table: its options drive both its parser and its help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

#define STATUS_OK 0
#define STATUS_FAILED 1
#define STATUS_USAGE 2

#define DEFAULT_TRACE_PATH "tracer.trace"

struct option_spec {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what the help calls it; NULL for none, and in brackets if optional */
	const char *help;
	/* `value` is NULL if there was none. */
	int (*apply)(void *settings, const char *value);
};

/* Options that fill one struct, which is at `offset` in the command's own settings. */
struct option_group {
	const struct option_spec *options; /* ends with a nameless one */
	size_t offset;
};

#define MAX_GROUPS 3
#define MAX_OPTIONS 48

struct command {
	const char *name; /* NULL for recording, which has none */
	const char *usage, *summary, *examples;
	struct option_group groups[MAX_GROUPS];
	/* Returns the exit status. `arguments[0]` is the command's name. */
	int (*run)(int count, char **arguments);
};

struct operands {
	char **items;
	int count;
	bool has_separator;
	const struct option_spec *given[MAX_OPTIONS + 1]; /* each once, and then NULL */
};

extern const struct command record_command, list_command, doctor_command, report_command,
	diff_command, dump_command, convert_command, view_command, status_command, snapshot_command,
	stop_command, watch_command;
/* Those with names. Ends with NULL. */
extern const struct command *const named_commands[];

/* Exits after --help or --version, and with a message after a usage error. */
struct operands command_parse(const struct command *command, int count, char **arguments,
			      void *settings);
void command_print_help(const struct command *command, FILE *out);
/* Options that every command takes. */
extern const struct option_spec common_options[];

/* Prints the pending error and returns `status`. */
int command_failed(int status);
/* The status of a command whose results went to standard output. */
int command_status(int result);

void command_join_arguments(char **arguments, char *out, size_t size);
int parse_pid(const char *text, pid_t *pid);
int parse_output(const char *text, const char **path);
