#include <string.h>

#include "cmd/command.h"

static void print_options(const struct option_spec *spec, FILE *out)
{
	for (; spec && spec->name; spec++) {
		char letter[5] = "    ", flag[48];

		if (spec->letter)
			snprintf(letter, sizeof(letter), "-%c, ", spec->letter);
		snprintf(flag, sizeof(flag), "--%s %s", spec->name, spec->value ?: "");
		fprintf(out, "  %s%-26s %s\n", letter, flag, spec->help);
	}
}

static void print_lines(const char *lines, const char *first_prefix, const char *prefix, FILE *out)
{
	for (const char *line = lines; *line; line += strspn(line, "\n")) {
		int length = (int)strcspn(line, "\n");

		fprintf(out, "%s%.*s\n", line == lines ? first_prefix : prefix, length, line);
		line += length;
	}
}

void command_print_help(const struct command *command, FILE *out)
{
	print_lines(command->usage, "Usage: ", "       ", out);
	fprintf(out, "\n%s\n\nOptions: (defaults are in parentheses)\n", command->summary);
	for (int i = 0; i < MAX_GROUPS; i++)
		print_options(command->groups[i].options, out);
	print_options(common_options, out);
	if (!command->name) {
		fputs("\nOther commands, each with its own --help:\n", out);
		for (const struct command *const *other = named_commands; *other; other++)
			fprintf(out, "  %-9s %s\n", (*other)->name, (*other)->summary);
	}
	fputs("\nExamples:\n", out);
	print_lines(command->examples, "  ", "  ", out);
}
