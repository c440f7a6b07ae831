#pragma once

#include "kernel/attach.h"

/*
 * Times each kind of probe on code of our own, with the real programs, and tells them the costs.
 * Return probes are tried only on request: some seccomp filters kill a process that takes one.
 */
int calibrate(struct attacher *attacher, bool with_return_probes);
