/* The command line of a recording. */
#pragma once

#include "cmd/target_options.h"
#include "session/recording.h"

struct record_settings {
	struct target_settings target;
	struct recording_options recording;
	const char *output;
	char **command; /* to launch, or NULL */
	bool as_root, is_live, prints_all;
	bool has_mode, has_duration, has_threshold, has_budget;
};

extern const struct option_spec record_options[];

/* Checks the options against each other and fills in the defaults. */
int record_settings_complete(struct record_settings *settings, const struct operands *operands);

#define BACKEND_HELP "attach with uprobe_multi or tracefs (auto)"
/* "auto" gives NULL. */
int parse_backend(const char *value, const struct backend **backend);
