/* The page's methods and threads, named as the text report names them. */
#pragma once

#include "base/json_writer.h"
#include "trace/catalog.h"

int page_names_write(struct json_writer *json, const struct trace_catalog *catalog);
