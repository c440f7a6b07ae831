/* The generated skeleton, after the types that it names. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "programs_settings.h"
#include "thread_slot.h"

#include "tracer.skel.h"
