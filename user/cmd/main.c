#include <string.h>

#include "cmd/command.h"

const struct command *const named_commands[] = {
	&watch_command, &status_command,  &snapshot_command, &stop_command,
	&list_command,	&doctor_command,  &report_command,   &diff_command,
	&dump_command,	&convert_command, &view_command,     NULL
};

int main(int count, char **arguments)
{
	for (const struct command *const *command = named_commands; count > 1 && *command;
	     command++)
		if (strcmp(arguments[1], (*command)->name) == 0)
			return (*command)->run(count - 1, arguments + 1);
	return record_command.run(count, arguments);
}
