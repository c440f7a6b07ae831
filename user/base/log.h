/* Lines for the user, on standard error. Names inside them are escaped. */
#pragma once

#include <stdbool.h>

enum log_level {
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

void log_set_level(enum log_level level);
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Several lines, which have been escaped, in one piece. */
void log_text(const char *text);
/*
 * On a terminal, shows a line below all others until it is changed; "" takes it away. With
 * `shares_terminal` it keeps to the right of the cursor's line, as another program is writing
 * there.
 */
void log_status(const char *text, bool shares_terminal);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)
