/* ART's dump of long-running methods, as the line of Base64 that it puts in ANR reports. */
#pragma once

#include <stdio.h>

#include "trace/catalog.h"
#include "trace/events.h"

struct anr_writer {
	const struct trace_catalog *catalog;
	VEC(uint8_t) entries; /* blocks, which wait for the times that go before them */
};

struct trace_sink anr_writer_sink(struct anr_writer *writer);
int anr_writer_print(struct anr_writer *writer, FILE *out);
void anr_writer_deinit(struct anr_writer *writer);
