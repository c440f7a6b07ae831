#include "cmd/command.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"

/* getopt's codes for long options start above every letter. */
#define FIRST_LONG_CODE 256
#define OPERAND_CODE 1

struct parser {
	const struct command *command;
	char **arguments;
	int count;
	struct bound_option {
		const struct option_spec *spec;
		void *settings;
	} options[MAX_OPTIONS];
	struct option long_options[MAX_OPTIONS + 1];
	char letters[2 * MAX_OPTIONS + 3];
	int option_count;
};

static int show_help(void *parser, const char *value)
{
	(void)value;
	command_print_help(((struct parser *)parser)->command, stdout);
	exit(command_status(0));
}

static int show_version(void *parser, const char *value)
{
	(void)parser, (void)value;
	puts("tracer " TRACER_VERSION);
	exit(command_status(0));
}

static int be_verbose(void *parser, const char *value)
{
	(void)parser, (void)value;
	log_set_level(LOG_LEVEL_DEBUG);
	return 0;
}

const struct option_spec common_options[] = {
	{ "verbose", 'v', NULL, "print details of each step", be_verbose },
	{ "help", 'h', NULL, "show this help", show_help },
	{ "version", 0, NULL, "show the version", show_version },
	{ 0 },
};

static bool value_is_optional(const struct option_spec *spec)
{
	return spec->value && spec->value[0] == '[';
}

static void add_options(struct parser *parser, const struct option_spec *spec, void *settings)
{
	for (; spec && spec->name; spec++) {
		int index = parser->option_count++;
		int takes = !spec->value	      ? no_argument
			    : value_is_optional(spec) ? optional_argument
						      : required_argument;
		char *letters = strchr(parser->letters, '\0');

		parser->options[index] = (struct bound_option){ spec, settings };
		parser->long_options[index] =
			(struct option){ spec->name, takes, NULL, FIRST_LONG_CODE + index };
		letters[0] = spec->letter;
		letters[1] = spec->letter && spec->value ? ':' : '\0';
	}
}

static int fail_unknown(const struct parser *parser, const char *typed)
{
	char word[64], suggestions[200];
	struct near_names near = { .word = word };

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, "="), typed);
	for (int i = 0; i < parser->option_count && strlen(word) > 2; i++) {
		char flag[64];

		snprintf(flag, sizeof(flag), "--%s", parser->options[i].spec->name);
		if (strcmp(flag, word) == 0)
			return fail(EINVAL, "%s takes no value; write it alone", flag);
		near_names_offer(&near, flag);
	}
	if (near_names_list(&near, suggestions, sizeof(suggestions)))
		return fail(EINVAL, "there is no option %s; did you mean %s?", word, suggestions);
	return fail(EINVAL, "there is no option %s; 'tracer %s%s--help' lists them", word,
		    parser->command->name ?: "", parser->command->name ? " " : "");
}

/* Recording takes no operands before "--", so this is a mistyped command or a misplaced target. */
static int fail_stray_word(const char *word)
{
	struct near_names near = { .word = word };
	char suggestions[200];

	if (*word && strspn(word, "0123456789") == strlen(word))
		return fail(EINVAL, "'%s' is not expected here; to trace that process, write -p %s",
			    word, word);
	for (const struct command *const *command = named_commands; *command; command++)
		near_names_offer(&near, (*command)->name);
	if (near_names_list(&near, suggestions, sizeof(suggestions)))
		return fail(EINVAL, "'%s' is not expected here; did you mean 'tracer %s'?", word,
			    suggestions);
	return fail(EINVAL, "'%s' is not expected here; to launch it, write -- %s", word, word);
}

static const struct bound_option *find_option(const struct parser *parser, int code)
{
	for (int i = 0; i < parser->option_count; i++)
		if (code == FIRST_LONG_CODE + i ||
		    (code && code == parser->options[i].spec->letter))
			return &parser->options[i];
	return NULL;
}

/* Abbreviations are refused: one that works today would break when an option is added. */
static bool is_spelled_out(const char *typed, const struct option_spec *spec)
{
	return !text_starts_with(typed, "--") || strcspn(typed + 2, "=") == strlen(spec->name);
}

static void note_given(struct operands *operands, const struct option_spec *spec)
{
	const struct option_spec **given = operands->given;

	while (*given && *given != spec)
		given++;
	*given = spec;
}

static int apply_option(struct parser *parser, int code, const char *typed,
			struct operands *operands)
{
	const struct bound_option *option = find_option(parser, code == ':' ? optopt : code);
	const char *value = optarg;

	if (!option || !is_spelled_out(typed, option->spec))
		return fail_unknown(parser, typed);
	if (code == ':')
		return fail(EINVAL, "%s needs a value; write --%s %s", typed, option->spec->name,
			    option->spec->value);
	if (code < FIRST_LONG_CODE && value && value == typed + 2 && value[0] == '=')
		value++;
	if (!value && value_is_optional(option->spec) && optind < parser->count &&
	    parser->arguments[optind][0] != '-')
		value = parser->arguments[optind++];
	if (option->spec->apply(option->settings, value) < 0)
		return fail(EINVAL, "--%s: %s", option->spec->name, error_message());
	note_given(operands, option->spec);
	return 0;
}

/* Operands move to the front of `arguments`, over what has been read. */
static int parse(struct parser *parser, struct operands *operands)
{
	opterr = 0;
	for (;;) {
		const char *typed = optind < parser->count ? parser->arguments[optind] : "";
		int code = getopt_long(parser->count, parser->arguments, parser->letters,
				       parser->long_options, NULL);

		if (code == -1) {
			operands->has_separator = strcmp(typed, "--") == 0;
			break;
		}
		if (code == OPERAND_CODE && !parser->command->name)
			return fail_stray_word(optarg);
		if (code == OPERAND_CODE)
			operands->items[operands->count++] = optarg;
		else
			TRY(apply_option(parser, code, typed, operands));
	}
	while (optind < parser->count)
		operands->items[operands->count++] = parser->arguments[optind++];
	operands->items[operands->count] = NULL;
	return 0;
}

struct operands command_parse(const struct command *command, int count, char **arguments,
			      void *settings)
{
	/* "-" hands over operands in order, and ":" tells a missing value from an unknown option.
	 */
	struct parser parser = {
		.command = command, .arguments = arguments, .count = count, .letters = "-:"
	};
	struct operands operands = { .items = arguments + 1 };

	for (int i = 0; i < MAX_GROUPS; i++)
		add_options(&parser, command->groups[i].options,
			    (char *)settings + command->groups[i].offset);
	add_options(&parser, common_options, &parser);
	if (parse(&parser, &operands) < 0)
		exit(command_failed(STATUS_USAGE));
	return operands;
}

int command_failed(int status)
{
	log_info("%s", error_message());
	return status;
}

int command_status(int result)
{
	if ((fflush(stdout) != 0 || ferror(stdout)) && result >= 0)
		result = fail(errno, "cannot write to standard output: %s", strerror(errno));
	return result < 0 ? command_failed(STATUS_FAILED) : STATUS_OK;
}

int parse_pid(const char *text, pid_t *pid)
{
	char *end;
	long value = strtol(text, &end, 10);
	bool is_valid = end != text && value > 0 && value <= INT_MAX;

	end += strspn(end, " \t\r\n");
	if (is_valid && *end && strspn(end, "0123456789, \n") == strlen(end))
		return fail(EINVAL, "'%s' is more than one process id; choose one", text);
	if (!is_valid || *end)
		return fail(EINVAL,
			    "'%s' is not a process id; find the number with 'pgrep -a NAME'", text);
	if (*pid && *pid != value)
		return fail(EINVAL, "two process ids were given; choose one");
	*pid = (pid_t)value;
	return 0;
}

int parse_output(const char *text, const char **path)
{
	*path = text;
	return *text ? 0 : fail(EINVAL, "the path is empty; name a file, or - for standard output");
}

void command_join_arguments(char **arguments, char *out, size_t size)
{
	for (size_t used = 0; *arguments && used < size; arguments++)
		used += (size_t)snprintf(out + used, size - used, "%s%s", used ? " " : "",
					 *arguments);
}
