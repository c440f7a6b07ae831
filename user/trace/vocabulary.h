/*
 * What a recording says beyond ART's own format, and in which words. Files that use these must
 * open for ever: add words, and never change one. docs/trace-format.md defines them.
 */
#pragma once

#define TRACER_FORMAT_VERSION 1

/* Classes of method lines that are not functions. */
#define CLASS_TRACER "[tracer]"
#define CLASS_MUTED "[muted]"
#define CLASS_SKIPPED "[skipped]"
#define CLASS_MODULE "[module]"
#define CLASS_TRACK "[track]"
#define CLASS_WARNING "[warning]"

/* The names of warnings. */
#define WARNING_NO_PROBES "no-probes"
#define WARNING_PROBES_REMOVED "probes-removed"
#define WARNING_CODE_NOT_PROBED "code-not-probed"
#define WARNING_CODE_NOT_READ "code-not-read"
#define WARNING_DEBUGGER "debugger"
#define WARNING_PROCESS_ENDED "process-ended"

#define TRACK_PID_PREFIX "(pid "
#define TRACK_RENAMED "(renamed)"
#define TRACK_COUNTS "(counts)"

/* Zero-length frames that state a fact about the call directly around them. */
#define MARK_BEGAN_EARLIER "began-earlier"
#define MARK_END_UNKNOWN "end-unknown"
#define MARK_PROBE_COST "probe-cost"
#define MARK_TIME_SPLIT "time-split"
#define TIME_SPLIT_FORMAT "(running %u%%, blocked %u%%, runnable %u%%)"

/* Frames that stand for a stretch of which little is known. */
#define FRAME_NAME_LOST "lost"
#define FRAME_NAME_UNPROBED "unprobed"
#define FRAME_NAME_UNKNOWN_CALLERS "unknown-callers"
/* Waits. */
#define FRAME_NAME_BLOCKED "blocked"
#define FRAME_NAME_RUNNABLE "runnable"
/* Ends the class of a frame that was inferred from stacks. */
#define SAMPLED_SUFFIX " (sampled)"

/* Ids from here on are tracks that stand in for a thread id. No kernel hands out one this large. */
#define FIRST_TRACK_ID ((1U << 22) + 1)

#define KEY_OVERFLOW "data-file-overflow"
#define KEY_CLOCK "clock"
#define KEY_ELAPSED "elapsed-time-nsec"
#define KEY_ELAPSED_MICROSECONDS "elapsed-time-usec"
#define KEY_RECORDS "num-method-calls"
#define KEY_VM "vm"
#define KEY_PID "pid"
#define KEY_CLOCK_COST "clock-call-overhead-nsec"
#define KEY_STREAMING "is_streaming"
#define KEY_END_TIME "end_time"
#define KEY_END_COUNTER "end_tsc"
#define KEY_ALLOCATIONS "alloc-count"
#define KEY_ALLOCATED "alloc-size"
#define KEY_COLLECTIONS "gc-count"

#define KEY_FORMAT "tracer-format"
#define KEY_VERSION "tracer-version"
#define KEY_COMMAND "tracer-command"
#define KEY_TARGET "tracer-target"
#define KEY_MODE "tracer-mode"
#define KEY_THRESHOLD "tracer-threshold-nsec"
#define KEY_BUFFER "tracer-buffer-events"
#define KEY_BACKEND "tracer-backend"
#define KEY_TRACED "tracer-functions-traced"
#define KEY_NAMELESS "tracer-functions-nameless"
#define KEY_KEPT "tracer-functions-kept"
#define KEY_COST_EMULATED "tracer-cost-emulated-nsec"
#define KEY_COST_STEPPED "tracer-cost-stepped-nsec"
#define KEY_COST_RETURN "tracer-cost-return-nsec"
#define KEY_BUDGET "tracer-max-overhead-ppm"
#define KEY_OVERHEAD "tracer-overhead-ppm"
#define KEY_COSTLIEST "tracer-costliest"
#define KEY_LOST "tracer-lost-events"
#define KEY_LOST_TOO_DEEP "tracer-lost-too-deep"
#define KEY_LOST_RING_FULL "tracer-lost-ring-full"
#define KEY_LOST_NO_MEMORY "tracer-lost-no-memory"
#define KEY_OVERWRITTEN "tracer-overwritten-events"
#define KEY_UNKNOWN_ENDS "tracer-unknown-ends"
#define KEY_UNPROBED "tracer-unprobed-nsec"
#define KEY_CHILDREN "tracer-children-not-followed"
#define KEY_PROCESSES "tracer-processes"
#define KEY_ONLY_SAMPLED "tracer-processes-only-sampled"
#define KEY_ATTACH_TIME "tracer-attach-nsec"
#define KEY_DETACH_TIME "tracer-detach-nsec"
#define KEY_WARNINGS_LEFT_OUT "tracer-warnings-left-out"
#define KEY_WAS_CUT_OFF "tracer-was-cut-off"
#define KEY_MADE_UP_TIMES "tracer-times-are-made-up"
#define KEY_END_DATE "tracer-end-realtime-nsec"
#define KEY_INTERVAL "tracer-sample-interval-nsec"
#define KEY_STACKS "tracer-stacks"
#define KEY_STACKS_CUT_SHORT "tracer-stacks-not-unwound"
#define KEY_STACKS_LOST "tracer-stacks-lost"
#define KEY_STACKS_THROTTLED "tracer-stacks-throttled"
#define KEY_WAKERS_LEFT_OUT "tracer-wakers-left-out"
#define KEY_COUNTS "tracer-counts"
#define KEY_UNREAD_TRACKS "tracer-tracks-unread"
#define KEY_EVENTS_LEFT_OUT "tracer-events-over-max-size"
#define KEY_NOTES_LEFT_OUT "tracer-notes-over-max-size"
#define KEY_TRIGGERS_PASSED "tracer-triggers-passed-over"

#define MODE_NAME_LONG_RUNNING "long-running"
#define MODE_NAME_ALL_METHODS "all-methods"
#define MODE_NAME_STREAM "stream"
#define MODE_NAME_SAMPLE "sample"
