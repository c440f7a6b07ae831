/* A stretch is a thread's time from one attempt to take input until the next. */
#pragma once

#include "request.h"
#include "runtime_layout.h"

/* A moment, with the thread's total time off the CPU until then. */
struct thread_time {
	__u64 time; /* 0 for none */
	__u64 blocked, runnable;
};

/* What a thread is waiting for, as far as its system calls show. */
enum wait_purpose {
	PURPOSE_WORK,	    /* a lock, a disk, a CPU: the stretch goes on */
	PURPOSE_PAUSE,	    /* a timer or a child, with no request in hand */
	PURPOSE_IN_REQUEST, /* it could be input, but a request is still unanswered */
	PURPOSE_INPUT,
	PURPOSE_NEXT_REQUEST, /* input, just after it answered a request */
};

#define purpose_is_input(purpose) ((purpose) >= PURPOSE_INPUT)

/* Descriptors beyond so many share their bits. */
#define TRACKED_DESCRIPTORS 256

/* What BPF keeps for each thread. */
struct stretch_state {
	struct thread_time start;
	struct thread_time request; /* when the unanswered request arrived */
	__s32 request_fd;
	__s32 upstream_fd; /* the last other descriptor written to, whose reply is no new request */
	__u8 began_earlier;    /* than the recording */
	__u8 began_with_input; /* from a socket */
	__u8 has_answered;     /* the last request */
	__u8 has_shown_idle_stack;
	__u8 upstream_is_outgoing; /* this process opened that connection */
	__u8 awaits_reply;	   /* on it */
	__u8 sends;		   /* so far; it wraps */
	__u8 continues_request;	   /* the last data came on a connection that was owed an answer */
	__u8 has_paused;	   /* since the request came */
	__u8 may_have_idled;	   /* since then, in a wait that new work can end */
	__u8 answers_clients;	   /* it has been seen to */
	__u8 unanswered[TRACKED_DESCRIPTORS / 8]; /* a bit for each such connection */
};

enum work_kind {
	WORK_STRETCH,
	WORK_EARLIER_STRETCH, /* that began before the recording */
	WORK_REQUEST,	      /* from its arrival to its answer, across several stretches */
	WORK_CHECKED_CALL,    /* proved by a spot check */
	WORK_UNFINISHED,      /* a goroutine's, when the recording ends */
	WORK_READYING,	      /* no work: a goroutine was found to have readied another */
	WORK_IDLE, /* no work: how a thread waited for input before it ended another's wait */
};

/* Work that took the threshold or longer. It shares the buffer of samples. */
struct work_record {
	__u64 start, end;
	__u64 uncertainty; /* of the start, either way */
	__u64 blocked, runnable;
	__u32 slot, kind;
	__u32 label; /* of a checked function */
	__u32 serves_request;
};

struct served_work {
	struct work_record record;
	struct goroutine goroutine; /* whose work it is, if not the thread's */
	struct received_data request;
};

/* What a goroutine has last received on a connection that its process accepted. */
struct go_request {
	__u64 start;
	__u64 answered_at; /* when something was last sent back, or 0 */
	struct goroutine goroutine;
	struct received_data data; /* the map holds this only if requests are kept */
};

#define MAX_SPOT_CHECKS 8
#define MAX_CHECKED_SITES 16

struct checked_site {
	__u64 address; /* in the process */
	__s32 frame_offset;
	__u8 flags, condition, if_taken, if_not_taken; /* as in struct probe_site */
};

/* Where and when a thread hit a site. */
struct checked_hit {
	struct thread_time at;
	__u64 frame_address;
	__u64 slot;
};

/* Probes on one function in one process, which stay until the first exit. */
struct spot_check {
	__u64 armed_at; /* since when all its probes are in place; the first exit clears it */
	__u64 hits;
	struct checked_hit entry;     /* since it was armed */
	struct checked_hit last_exit; /* or a later moment when that frame was not on the stack */
	__u64 callers_hash;	      /* of the stack above that frame, at the last tick */
	__u64 is_suspected;	      /* user space clears it */
	__u32 label, site_count;
	struct checked_site sites[MAX_CHECKED_SITES];
};
