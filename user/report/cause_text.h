/* An incident's cause, and its culprit, in words. */
#pragma once

#include "report/stack_text.h"

/* "blocked in fsync on /var/db/log, in flush (log.c:12)" */
void cause_and_function_add(struct line_writer *out, const struct trace_catalog *catalog,
			    const struct incident *incident);
/* "; also throttled for 30%, ..." for any other cause that took a notable share. */
void lesser_causes_add(struct line_writer *out, const struct incident *incident);
/* What the culprit was doing. Each line is at most about `width` wide. */
void culprit_print(struct line_writer *out, const struct trace_catalog *catalog,
		   const struct incident *incident, size_t width);
/* Whether the kernel's stack says more than the system call does. */
bool kernel_stack_is_telling(const struct incident *incident);
/* Cut to fit, between characters. */
void request_add(struct line_writer *out, const char *request, size_t width);
