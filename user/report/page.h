/* A trace as one HTML file that needs nothing else. */
#pragma once

#include "format/convert.h"

/* More are thinned to the longest. */
#define MOST_CALLS_IN_PAGE 1500000

int page_write(struct conversion *conversion, const char *title);
