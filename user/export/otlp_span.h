/* An occurrence as an OpenTelemetry span. */
#pragma once

#include "export/otlp_settings.h"
#include "report/notice.h"

/* A whole request of one span. Several, put end to end, are a request too. */
struct packed_span {
	size_t size;
	uint8_t bytes[];
};

int otlp_span_pack(const struct otlp_settings *settings, const struct notice *notice,
		   struct packed_span **packed);
