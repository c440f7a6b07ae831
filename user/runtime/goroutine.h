/* What Go's runtime says of one goroutine. The file's own types give the layout, in any release. */
#pragma once

#include "runtime/runtimes.h"

enum goroutine_status {
	GOROUTINE_GONE,
	GOROUTINE_ON_THREAD, /* running, or in a system call or in C */
	GOROUTINE_RUNNABLE,
	GOROUTINE_PARKED,
};

/* What a reason for parking says about the goroutine's work. */
enum park_kind {
	PARK_IN_WORK, /* a lock, or the collector */
	PARK_ON_NETWORK,
	PARK_OTHER, /* which may be how it waits for work */
};

struct goroutine_state {
	enum goroutine_status status;
	uint64_t id, stack_end, saved_pc, saved_frame;
	uint8_t switches, park_reason;
};

struct goroutine_state goroutine_read(const struct runtime *runtime,
				      const struct target_memory *memory, uint64_t address);
/* `processor` is any of the runtime's. */
bool go_has_stopped_the_world(const struct runtime *runtime, const struct target_memory *memory,
			      uint64_t processor);
/* As in a traceback: "chan receive". */
const char *go_park_reason(const struct runtime *runtime, uint8_t reason);
enum park_kind go_park_kind(const char *reason);
