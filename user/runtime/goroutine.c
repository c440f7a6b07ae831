#include "runtime/goroutine.h"

#include <string.h>

#include "base/text.h"
#include "binary/go_types.h"
#include "runtime/go.h"

#define MAX_RECORD 1024

/* The runtime's numbers. */
enum {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING,
	STATUS_SYSTEM_CALL,
	STATUS_WAITING,
	STATUS_COPYING_STACK = 8,
	STATUS_PREEMPTED,
	STATUS_BEING_SCANNED = 0x1000,
};
#define PROCESSOR_STOPPED 3

static bool is_in(struct module *module)
{
	return module->file.is_go && !module->file.soname && module->file.entry;
}

static uint32_t offset_of(struct go_field field, uint64_t limit, bool *has_all)
{
	*has_all &= field.address && go_field_offset(field) < limit;
	return (uint32_t)go_field_offset(field);
}

static bool find_offsets(const struct pointers *pointers, struct go_layout *go)
{
	struct go_field g = go_field_find(pointers, "waitreason", "atomicstatus"),
			m = go_field_find(pointers, "curg", "gsignal"),
			p = go_field_find(pointers, "runnext", "runqhead"),
			saved = go_field_sibling(g, "sched");
	uint64_t last = MAX_RECORD / 2 - sizeof(uint64_t);
	bool has_all = true;

	go->g_thread = offset_of(go_field_sibling(g, "m"), last, &has_all);
	go->g_id = offset_of(go_field_sibling(g, "goid"), last, &has_all);
	go->g_status = offset_of(go_field_sibling(g, "atomicstatus"), last, &has_all);
	go->g_wait_reason = offset_of(g, last, &has_all);
	go->g_switches = offset_of(go_field_sibling(g, "trackingSeq"), last, &has_all);
	go->g_saved_pc = offset_of(saved, last, &has_all) +
			 offset_of(go_field_inside(saved, "pc"), last, &has_all);
	go->g_saved_frame = offset_of(saved, last, &has_all) +
			    offset_of(go_field_inside(saved, "bp"), last, &has_all);
	go->m_goroutine = offset_of(m, UINT16_MAX, &has_all);
	go->m_processor = offset_of(go_field_sibling(m, "p"), UINT16_MAX, &has_all);
	go->m_old_processor = offset_of(go_field_sibling(m, "oldp"), UINT16_MAX, &has_all);
	go->p_status = offset_of(go_field_sibling(p, "status"), UINT16_MAX, &has_all);
	go->p_next = offset_of(p, UINT16_MAX, &has_all);
	/* Before 1.19 offsets are doubled, and the field after the stack's two bounds shows it. */
	return has_all &&
	       go_field_offset(go_field_sibling(g, "stackguard0")) == 2 * sizeof(uint64_t);
}

static void read_park_reasons(struct runtime *runtime, const struct pointers *pointers)
{
	uint64_t strings = go_strings_find(pointers, "GC assist marking");

	for (size_t i = 1; strings && i < MAX_PARK_REASONS; i++)
		if (!go_string_read(pointers, strings + 2 * sizeof(uint64_t) * i,
				    runtime->park_reasons[i], PARK_REASON_SIZE))
			break;
}

static int open_go(struct runtime *runtime, const struct target_memory *memory)
{
	CLEANUP(pointers_deinit) struct pointers pointers = { 0 };
	struct go_layout *go = &runtime->layout.go;
	struct thread_local running;

	TRY(pointers_init(&pointers, &runtime->module->file));
	if (!go_find_goroutine_pointer(runtime->module, &running) || !find_offsets(&pointers, go)) {
		snprintf(runtime->problem, sizeof(runtime->problem),
			 "goroutines are not explained, as tracer does not know the layout of the "
			 "Go in %s; it knows 1.19 and later",
			 runtime->module->name);
		return 0;
	}
	go->running = running.slot ? (int64_t)target_number(memory, running.slot + runtime->bias, 8)
				   : running.offset;
	runtime->layout.kind = RUNTIME_GO;
	read_park_reasons(runtime, &pointers);
	return 0;
}

static enum goroutine_status status_of(uint32_t status)
{
	switch (status & ~(uint32_t)STATUS_BEING_SCANNED) {
	case STATUS_RUNNABLE:
	case STATUS_PREEMPTED:
		return GOROUTINE_RUNNABLE;
	case STATUS_RUNNING:
	case STATUS_SYSTEM_CALL:
	case STATUS_COPYING_STACK:
		return GOROUTINE_ON_THREAD;
	case STATUS_WAITING:
		return GOROUTINE_PARKED;
	default:
		return GOROUTINE_GONE;
	}
}

static uint64_t word_at(const uint8_t *record, uint32_t offset)
{
	uint64_t word;

	memcpy(&word, record + offset, sizeof(word));
	return word;
}

struct goroutine_state goroutine_read(const struct runtime *runtime,
				      const struct target_memory *memory, uint64_t address)
{
	const struct go_layout *go = &runtime->layout.go;
	uint8_t record[MAX_RECORD] = { 0 };

	memory->read(memory->context, address, record, sizeof(record));

	struct goroutine_state state = {
		.status = status_of((uint32_t)word_at(record, go->g_status)),
		.id = word_at(record, go->g_id),
		.stack_end = word_at(record, sizeof(uint64_t)),
		.saved_pc = word_at(record, go->g_saved_pc),
		.saved_frame = word_at(record, go->g_saved_frame),
		.switches = record[go->g_switches],
		.park_reason = record[go->g_wait_reason],
	};

	/* It is marked as waiting while its own thread works for the collector. */
	if (state.status != GOROUTINE_GONE && word_at(record, go->g_thread))
		state.status = GOROUTINE_ON_THREAD;
	if (state.status == GOROUTINE_PARKED &&
	    strcmp(go_park_reason(runtime, state.park_reason), "preempted") == 0)
		state.status = GOROUTINE_RUNNABLE;
	return state;
}

bool go_has_stopped_the_world(const struct runtime *runtime, const struct target_memory *memory,
			      uint64_t processor)
{
	return processor && target_number(memory, processor + runtime->layout.go.p_status, 4) ==
				    PROCESSOR_STOPPED;
}

const char *go_park_reason(const struct runtime *runtime, uint8_t reason)
{
	return reason < MAX_PARK_REASONS && *runtime->park_reasons[reason]
		       ? runtime->park_reasons[reason]
		       : "gopark";
}

/* Before 1.20, every lock's reason is "semacquire". */
enum park_kind go_park_kind(const char *reason)
{
	if (strstr(reason, "Mutex") || strcmp(reason, "semacquire") == 0 ||
	    text_starts_with(reason, "GC assist") || strcmp(reason, "wait for GC cycle") == 0)
		return PARK_IN_WORK;
	return strcmp(reason, "IO wait") == 0 ? PARK_ON_NETWORK : PARK_OTHER;
}

const struct language go_language = {
	.name = "Go",
	.is_in = is_in,
	.open = open_go,
	.traits = (const struct function_traits[]){ { "runtime.gcAssistAlloc", TRAIT_COLLECTS },
						    { "runtime.gcStart", TRAIT_COLLECTS },
						    { "runtime.GC", TRAIT_COLLECTS },
						    { "runtime.gcBgMarkWorker", TRAIT_BACKGROUND },
						    { "runtime.bgsweep", TRAIT_BACKGROUND },
						    { "sync.(*WaitGroup).Wait", TRAIT_BACKGROUND },
						    { "runtime.bgscavenge", TRAIT_BACKGROUND },
						    { NULL, 0 } },
};
