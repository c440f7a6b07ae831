#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stddef.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/trace_input.h"
#include "report/page.h"

struct view_settings {
	const char *output;
	bool stays_closed;
	struct trace_input input;
};

static int set_output(void *settings, const char *value)
{
	return parse_output(value, &((struct view_settings *)settings)->output);
}

static int set_no_open(void *settings, const char *value)
{
	(void)value;
	((struct view_settings *)settings)->stays_closed = true;
	return 0;
}

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "the page (the trace's name with .html, in this directory)",
	  set_output },
	{ "no-open", 0, NULL, "do not open it in a browser", set_no_open },
	{ 0 },
};

static int write_page(struct conversion *conversion, const void *name)
{
	char title[512];

	text_escape(basename(name), title, sizeof(title));
	return page_write(conversion, title);
}

/* Under sudo the desktop is someone else's. */
static void open_on_desktop(const char *path)
{
	AUTO_FREE char *full = realpath(path, NULL);
	pid_t opener;

	if (!full || !text_ends_with(full, ".html") || getenv("SUDO_UID") ||
	    !(*(getenv("DISPLAY") ?: "") || *(getenv("WAYLAND_DISPLAY") ?: "")))
		return;
	if (posix_spawnp(&opener, "xdg-open", NULL, NULL, (char *[]){ "xdg-open", full, NULL },
			 environ) != 0)
		log_info("cannot run xdg-open; open %s in a browser", full);
}

static int view(struct view_settings *settings, const struct operands *operands)
{
	struct trace_input *input = &settings->input;
	char path[PATH_MAX];

	TRY(trace_input_open(input, operands));

	const char *name = basename(input->reading.path ?: DEFAULT_TRACE_PATH),
		   *suffix = strstr(name, ".trace") ?: strchr(name, '\0');

	snprintf(path, sizeof(path), "%.*s.html", (int)(suffix - name), name);
	TRY(trace_input_write(input, settings->output ?: path, false, write_page, input->name));
	if (!settings->stays_closed)
		open_on_desktop(settings->output ?: path);
	return 0;
}

static int run(int count, char **arguments)
{
	struct view_settings settings = { .input.reading.numbers_events = true };
	struct operands operands = command_parse(&view_command, count, arguments, &settings);
	int result = view(&settings, &operands);

	trace_input_deinit(&settings.input);
	return command_status(result);
}

const struct command view_command = {
	.name = "view",
	.usage = "tracer view [OPTIONS] [FILE]",
	.summary = "Make a page with a trace's timeline, flame graph and tables, and open it.",
	.examples = "tracer view\n"
		    "tracer view app.trace --thread main -o main.html",
	.groups = { { options, 0 }, { input_options, offsetof(struct view_settings, input) } },
	.run = run,
};
