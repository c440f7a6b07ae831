/* Spells a call with its arguments and result, as "find(id=7, name=\"a\") = 1". */
#pragma once

#include "binary/prototype.h"
#include "request.h"

void argument_text(const char *function, const struct prototype *prototype,
		   const struct call_arguments *call, char *out, size_t size);
