/* The trace that a reading command was given. */
#pragma once

#include "cmd/command.h"
#include "trace/catalog.h"
#include "trace/events.h"

/* The one operand, or the default. Exits with a usage error if there are more. */
const char *trace_input_path(const struct operands *operands);

/* "-" is standard input. */
int trace_input_read(const char *path, struct trace_catalog *catalog, struct trace_sink sink);
