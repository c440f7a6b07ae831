/* The generated skeleton, after the types that it names. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "programs_settings.h"
#include "thread_slot.h"

#include "tracer.skel.h"

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack. */
#define ATTACH_TYPE_UPROBE_MULTI 48
