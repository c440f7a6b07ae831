/* What a sample says beyond the thread's own stack: the request, the file, the other threads. */
#pragma once

#include "collect/batch.h"
#include "collect/contexts.h"
#include "explain/sampled_stacks.h"
#include "explain/text_cache.h"
#include "runtime/runtimes.h"

struct request_texts {
	uint64_t request, client, trace_parent; /* in the text cache, as are all texts here */
};

struct circumstances {
	struct request_texts served;
	uint64_t file, peer, lock; /* that it waited on */
	uint64_t cgroup;
	uint64_t quota_ns, period_ns, rival_ns;
	struct other_thread waker; /* or for a wait that is not over, the lock's holder */
	struct other_thread rival;
	uint32_t kernel_stack;
	uint8_t stopper;
	bool is_throttled, rival_is_tracer;
	bool is_busy;		 /* by the server's own record of its request */
	bool is_endless_request; /* so that waiting for input is part of it */
	bool is_in_probe, serves_request;
};

#define INTERPRETER_THREADS 1021

struct circumstance_reader {
	const struct programs *programs;
	struct contexts *contexts; /* or NULL */
	struct labels *labels;
	struct sampled_stacks *stacks;
	struct text_cache *texts;
	struct idmap label_of_kernel_address;
	/* The threads that were seen in an interpreter, by a hash of their thread pointers. */
	struct interpreter_thread {
		uint64_t pointer;
		struct other_thread thread;
	} interpreter_threads[INTERPRETER_THREADS];
};

void circumstance_reader_deinit(struct circumstance_reader *reader);
int circumstances_read(struct circumstance_reader *reader, const struct collected_thread *thread,
		       const struct stack_sample *sample, const struct runtime *runtime,
		       struct circumstances *found);
/* `context` may be empty. */
int request_texts_read(struct text_cache *texts, const struct received_data *data,
		       const char *context, struct request_texts *found);
