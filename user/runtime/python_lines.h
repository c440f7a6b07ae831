/* Finds an instruction's line in a CPython code object's table. */
#pragma once

#include "base/cursor.h"

/* `offset` is in bytes from the first instruction. Returns 0 if it has no line. */
int python_line_at(unsigned minor_version, struct cursor table, int first_line, uint32_t offset);
