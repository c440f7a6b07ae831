/* Reads a trace, and makes each report of it. */
#include <stdlib.h>

#include "format/trace_file.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(analysis_deinit) struct analysis analysis;
	AUTO_FCLOSE FILE *in = fmemopen((void *)bytes, size, "r");
	AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");

	analysis_init(&analysis, &catalog);
	if (in && trace_read(in, "input", &catalog, analysis_sink(&analysis)) == 0 &&
	    (analysis_finish(&analysis) < 0 || report_text(out, &analysis, DEFAULT_TREES) < 0 ||
	     report_first_screen(out, &analysis) < 0 ||
	     report_json(out, &analysis, DEFAULT_TREES) < 0))
		abort();
	return 0;
}
