/* What a thread is serving. None of this is read unless the user asks for it. */
#pragma once

#include "sample_details.h"

/* Only the first part is ever shown. The rest is searched for a traceparent header. */
#define REQUEST_BYTES 256
#define RECEIVED_BYTES 512
#define MAX_CONTEXTS 4
#define CONTEXT_BYTES 256

/* The start of the last data that a thread received from a client. */
struct received_data {
	__u32 size;	       /* of all of it; 0 for none */
	__u32 is_continuation; /* earlier data on that connection has had no answer */
	struct peer peer;
	__u8 bytes[RECEIVED_BYTES];
};

/* Where one program keeps the global strings of --context. */
struct context_addresses {
	struct context_address {
		__u64 address;	/* 0 for none */
		__u64 is_array; /* else a pointer to the string is there */
	} of[MAX_CONTEXTS];
};

#define INTEGER_ARGUMENTS 6
#define RESULT_INDEX INTEGER_ARGUMENTS
#define ARGUMENT_STRING_BYTES 64

/* Of a slow call of a function that --args names. It shares the buffer of samples. */
struct call_arguments {
	__u64 start, end;
	__u32 slot, function;
	__u32 has_result;
	__u32 strings_read; /* a bit for each value */
	__u64 values[RESULT_INDEX + 1];
	char strings[RESULT_INDEX + 1][ARGUMENT_STRING_BYTES];
};

/* Four to each power of two of nanoseconds. */
#define DURATION_BUCKETS 256

struct duration_counts {
	__u64 of_bucket[DURATION_BUCKETS];
};
