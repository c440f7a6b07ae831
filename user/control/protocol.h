/* What a client and a recording say to each other: one packet each way on a connection. */
#pragma once

#include <limits.h>
#include <stdint.h>

/* Changes with anything below. */
#define CONTROL_MAGIC 0x74720001U
#define SETTINGS_TEXT_SIZE 8192

enum control_command {
	CONTROL_STATUS,
	CONTROL_SNAPSHOT, /* the reply brings the trace as a descriptor */
	CONTROL_STOP,	  /* the reply comes once the trace is written */
	CONTROL_EXTEND,
	CONTROL_COMMANDS,
};

struct control_request {
	uint32_t magic, command;
	uint64_t duration_ns; /* from now, that CONTROL_EXTEND wants at least */
};

struct control_reply {
	uint32_t magic;
	int32_t error; /* an errno, with a message */
	int32_t tracer, target;
	uint64_t elapsed_ns, left_ns; /* the second may be FOREVER */
	uint64_t events, lost_events, overhead_ppm;
	char mode[16], target_name[64];
	char output[PATH_MAX];
	char message[1024];
	char settings[SETTINGS_TEXT_SIZE]; /* a line for each option, as "--threshold 1 ms" */
};
