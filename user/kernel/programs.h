/* The loaded BPF programs, and the tables and counters that they share with us. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "probe_site.h"
#include "thread_slot.h"

struct programs_config {
	struct programs_settings settings;
	bool uses_tracefs, has_no_probes;
	size_t function_count, site_count;
};

/* Room after the plan's functions and sites, for timing probes on ourselves. */
#define CALIBRATION_FUNCTIONS SITE_KINDS
#define CALIBRATION_SITES (SITE_KINDS + 1)

enum wakeup {
	WAKE_DRAIN,
	WAKE_GOVERNOR,
	WAKE_FOLLOWER,
	WAKE_CHECKER,
	WAKE_TIMERS,
	WAKEUPS,
};

struct programs {
	struct programs_config config;
	struct tracer_bpf *skeleton;
	struct tracer_bpf *tracefs_skeleton; /* the same, or one that shares its maps, or NULL */
	struct probe_site *sites;
	struct function_state *functions;
	struct trigger_state *trigger_state;
	struct ring_buffer *wakeups[WAKEUPS];
	uint32_t last_serial; /* of an attachment */
};

struct programs_totals {
	uint64_t slotless_events; /* lost because a thread had no slot */
	uint64_t lost_fork_events;
	uint64_t trampoline;
	uint64_t lost_samples, lost_work_records;
};

int programs_create(const struct programs_config *config, struct programs **programs);
void programs_destroy(struct programs *programs);
DEFINE_CLEANUP(programs)
/* Loads the program for tracefs probes too. Verifying it takes time, so it waits until needed. */
int programs_add_tracefs(struct programs *programs);

/* Readable once BPF has sent that wake-up, until it is cleared. */
int programs_wakeup_fd(const struct programs *programs, enum wakeup wakeup);
void programs_clear_wakeup(struct programs *programs, enum wakeup wakeup);

/* Hits are ignored from now on, though some may be under way until their probes are detached. */
void programs_stop(struct programs *programs);

/* Only hits in an admitted process count, and its forks and execs are watched. */
int programs_admit(struct programs *programs, pid_t pid);
void programs_dismiss(struct programs *programs, pid_t pid);
bool programs_has_admitted(const struct programs *programs, pid_t pid);
bool programs_take_fork_event(struct programs *programs, struct fork_event *news);
/* A process that may have become a target. */
bool programs_take_candidate(struct programs *programs, pid_t *pid);
/* Whether some did not fit since the last call, so that all processes must be looked at. */
bool programs_lost_candidates(struct programs *programs);
/* Whether all its threads are on their way out. */
bool programs_is_exiting(const struct programs *programs, pid_t pid);
/* As waitpid() would give it, for an admitted process that has ended. */
bool programs_take_wait_status(struct programs *programs, pid_t pid, int *status);
int programs_set_scope(struct programs *programs, pid_t pid, enum sampling_scope scope);
/* Gives every process, now and later, the scope SAMPLING_ALL. */
void programs_sample_all(struct programs *programs);
bool programs_samples_all(const struct programs *programs);
/* Whether the process has the scope SAMPLING_ALL. */
bool programs_samples_process(const struct programs *programs, pid_t pid);
/* How many threads a traced process had when it last started one. */
size_t programs_thread_forecast(const struct programs *programs);
/* When the process last called exec since it was admitted, or 0. */
uint64_t programs_exec_time(const struct programs *programs, pid_t pid);

/* When the oldest child was forked that has yet to exit or exec, or 0 if there is none. */
uint64_t programs_oldest_fork(const struct programs *programs);
void programs_forget_forks(struct programs *programs);
bool programs_take_child_place(struct programs *programs, struct child_place *place);

/* For the processes that run this program, as program_identity() gives it. */
int programs_set_contexts(struct programs *programs, uint64_t program,
			  const struct context_addresses *addresses);
int programs_set_runtime(struct programs *programs, uint64_t program,
			 const struct runtime_layout *layout);

#define MAX_GO_REQUESTS 4096
#define go_request_size(settings)                                                                  \
	((settings)->keeps_requests ? sizeof(struct go_request) : offsetof(struct go_request, data))

/* The requests that goroutines have in hand. `values` has room for whole ones, and they are packed.
 */
size_t programs_list_go_requests(const struct programs *programs,
				 struct in_process connections[MAX_GO_REQUESTS], void *values);
void programs_forget_go_request(struct programs *programs, struct in_process connection);
/* Asks for a sample of whoever readies the goroutine, or takes that back. */
void programs_watch_parked(struct programs *programs, struct in_process goroutine, bool is_wanted);
/* The kernel's function at that address, or NULL. It lasts until the next call. */
const char *programs_name_kernel_address(const struct programs *programs, uint64_t address);

struct usual_time {
	uint64_t ns;	/* the median, to within an eighth */
	uint64_t count; /* that it is of */
};

/* Of the stretches that began with a request. */
int programs_usual_request(const struct programs *programs, struct usual_time *usual);

struct programs_totals programs_totals(const struct programs *programs);
const struct hit_log *programs_slotless_hits(const struct programs *programs);
uint32_t programs_hit_cost(const struct programs *programs, enum site_kind kind);

/* Explains an errno from the kernel's BPF side. `step` reads like "load the programs". */
int programs_fail(int code, const char *step);
