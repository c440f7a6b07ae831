/*
 * Tracer may share a limit on threads with its target, as in a container, and must not use it up.
 */
#pragma once

/* How many more threads and processes were allowed when this was first asked. */
unsigned spare_tasks(void);
