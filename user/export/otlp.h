/* Sends spans over OTLP/HTTP, in batches, on a thread of its own. */
#pragma once

#include "export/otlp_span.h"

struct otlp_exporter;

struct otlp_totals {
	uint64_t sent, dropped;
};

/* `settings` must outlast it. */
int otlp_exporter_create(const struct otlp_settings *settings, struct otlp_exporter **exporter);
/* Has one brief try at what is still waiting. */
void otlp_exporter_stop(struct otlp_exporter *exporter);
void otlp_exporter_destroy(struct otlp_exporter *exporter);

/* Never waits. A span for which there is no room is counted as dropped. */
int otlp_export(struct otlp_exporter *exporter, const struct notice *notice);
struct otlp_totals otlp_totals(const struct otlp_exporter *exporter);
