#include "cmd/trace_input.h"

#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

const char *trace_input_path(const struct operands *operands)
{
	if (operands->count > 1) {
		error_set("'%s' is one file too many; name one trace", operands->items[1]);
		exit(command_failed(STATUS_USAGE));
	}
	return operands->count ? operands->items[0] : DEFAULT_TRACE_PATH;
}

int trace_input_read(const char *path, struct trace_catalog *catalog, struct trace_sink sink)
{
	bool is_piped = strcmp(path, "-") == 0;
	const char *name = is_piped ? "standard input" : path;
	AUTO_FCLOSE FILE *file = is_piped ? NULL : fopen(path, "re");

	if (!is_piped && !file)
		return fail(
			errno,
			"cannot open %s: %s; name a trace, or record one with 'sudo tracer -p PID'",
			path, strerror(errno));
	TRY(v2_read(is_piped ? stdin : file, name, catalog, sink));
	if (catalog->truncated)
		log_info("%s is cut off; using its whole blocks", name);
	if (trace_catalog_number(catalog, KEY_FORMAT) > TRACER_FORMAT_VERSION)
		log_info("%s is from a newer tracer; upgrade to be sure of reading all of it",
			 name);
	return 0;
}
