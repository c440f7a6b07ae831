#include "explain/circumstances.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "base/text.h"
#include "explain/request_text.h"

#define KERNEL "[kernel]"
/* A context that starts like the received text says the same, and more of it. */
#define COMPARED_START 40
/* The value of a locked mutex that has waiters. */
#define CONTENDED 2

void circumstance_reader_deinit(struct circumstance_reader *reader)
{
	idmap_deinit(&reader->label_of_kernel_address);
}

int request_texts_read(struct text_cache *texts, const struct received_data *data,
		       const char *context, struct request_texts *found)
{
	char received[REQUEST_TEXT_SIZE] = "", cleaned[CONTEXT_TEXT_SIZE], client[64] = "",
	     parent[TRACE_PARENT_SIZE], joined[sizeof(received) + sizeof(cleaned) + 3];

	if (data->size) {
		request_text(data, received);
		peer_text(&data->peer, client, sizeof(client));
	}
	request_text_clean(context, cleaned, sizeof(cleaned));
	if (*cleaned && strncmp(received, cleaned, MIN(strlen(received), COMPARED_START)) == 0)
		*received = '\0';
	snprintf(joined, sizeof(joined), "%s%s%s", received, *received && *cleaned ? " | " : "",
		 cleaned);
	TRY(text_cache_add(texts, client, &found->client));
	if (find_trace_parent((const char *)data->bytes, MIN(data->size, RECEIVED_BYTES), parent) ||
	    find_trace_parent(context, strlen(context), parent))
		TRY(text_cache_add(texts, parent, &found->trace_parent));
	return text_cache_add(texts, joined, &found->request);
}

static int read_request(struct circumstance_reader *reader, const struct collected_thread *thread,
			const struct stack_sample *sample, struct circumstances *found)
{
	const struct received_data *request = thread->request ?: &sample->request;
	char context[CONTEXT_TEXT_SIZE];

	*context = '\0';
	if (reader->contexts)
		TRY(contexts_read(reader->contexts, thread->slot, sample, context));
	found->is_endless_request = text_starts_with(context, "START_REPLICATION");
	found->is_busy = *context && !found->is_endless_request &&
			 reader->programs->config.settings.context_means_busy;
	if (!*context && !request->size)
		return 0;
	return request_texts_read(reader->texts, request, context, &found->served);
}

static int label_kernel_address(struct circumstance_reader *reader, uint64_t address,
				uint32_t *label)
{
	if (idmap_find(&reader->label_of_kernel_address, address, label))
		return 0;

	const char *name =
		programs_name_kernel_address(reader->programs, address) ?: "unknown code";

	TRY(labels_add(reader->labels,
		       &(struct trace_method){ .kind = METHOD_SAMPLED,
					       .text = { .module = KERNEL, .name = name } },
		       label));
	return idmap_add(&reader->label_of_kernel_address, address, *label);
}

static bool is_probe_trap(const struct labels *labels, uint32_t label)
{
	static const char *const handlers[] = {
		"uprobe_notify_resume", "exc_int3", "exc_debug", "el0_dbg", "el0_brk64",
		"el0_softstp"
	};
	const char *name = labels->methods.items[label - FIRST_LABEL].text.name;

	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (strstr(name, handlers[i]))
			return true;
	return false;
}

/* A return address can lie just past the end of the function that made the call. */
static int read_kernel_stack(struct circumstance_reader *reader, const struct stack_sample *sample,
			     struct circumstances *found)
{
	for (size_t i = MIN(sample->details.kernel_depth, MAX_KERNEL_FRAMES); i-- > 0;) {
		struct seen_frame frame = { .function = NO_FUNCTION, .owner = OWNER_RUNTIME };
		bool is_return_address = i || sample->kind != SAMPLE_TICK;

		TRY(label_kernel_address(
			reader, sample->details.kernel_stack[i] - is_return_address, &frame.label));
		TRY(sampled_stacks_descend(reader->stacks, &frame, &found->kernel_stack));
		found->is_in_probe |= is_probe_trap(reader->labels, frame.label);
	}
	return 0;
}

static void spell_path(const struct reversed_path *path, char *out, size_t size)
{
	const char *end = path->names + MIN(path->size, sizeof(path->names));
	size_t used = (size_t)snprintf(out, size, "%s", path->is_whole || !path->size ? "" : "...");

	while (end > path->names && used < size) {
		const char *before = memrchr(path->names, '\0', (size_t)(end - path->names) - 1);
		const char *name = before ? before + 1 : path->names;

		used += (size_t)snprintf(out + used, size - used, "/%.*s", (int)(end - name), name);
		end = name;
	}
}

static int read_details(struct circumstance_reader *reader, const struct stack_sample *sample,
			struct circumstances *found)
{
	const struct sample_details *details = &sample->details;
	char text[sizeof(details->file.names) + 8];

	TRY(read_kernel_stack(reader, sample, found));
	spell_path(&details->file, text, sizeof(text));
	TRY(text_cache_add(reader->texts, details->is_pipe ? "a pipe" : text, &found->file));
	peer_text(&details->peer, text, sizeof(text));
	TRY(text_cache_add(reader->texts, text, &found->peer));
	if (!details->limit.quota_ns)
		return 0;
	found->quota_ns = details->limit.quota_ns;
	found->period_ns = details->limit.period_ns;
	snprintf(text, sizeof(text), "%.*s", CGROUP_NAME_BYTES, details->limit.cgroup);
	return text_cache_add(reader->texts, text, &found->cgroup);
}

static int read_lock(struct text_cache *texts, const struct stack_sample *sample,
		     struct circumstances *found)
{
	const uint8_t *arguments = native_cpu->system_call_arguments;
	unsigned long long number = sample->registers[native_cpu->system_call_register],
			   first = sample->registers[arguments[0]],
			   command = sample->registers[arguments[1]] & FUTEX_CMD_MASK;
	char text[48] = "";

	if (number == SYS_futex &&
	    (command == FUTEX_LOCK_PI ||
	     (command == FUTEX_WAIT && (uint32_t)sample->registers[arguments[2]] == CONTENDED)))
		snprintf(text, sizeof(text), "the mutex at %#llx", first);
	else if (number == SYS_semop || number == SYS_semtimedop)
		snprintf(text, sizeof(text), "semaphore %d", (int)first);
	else if (number == SYS_flock || number == SYS_fcntl)
		strcpy(text, "a file lock");
	return text_cache_add(texts, text, &found->lock);
}

static struct interpreter_thread *interpreter_thread_at(struct circumstance_reader *reader,
							uint32_t pid, uint64_t pointer)
{
	return &reader->interpreter_threads[(pointer + pid) % INTERPRETER_THREADS];
}

static void note_interpreter_thread(struct circumstance_reader *reader,
				    const struct thread_slot *slot, uint64_t pointer)
{
	struct interpreter_thread *known = interpreter_thread_at(reader, slot->pid, pointer);

	*known = (struct interpreter_thread){ pointer, { .pid = slot->pid, .tid = slot->tid } };
	memcpy(known->thread.name, slot->name, THREAD_NAME_SIZE);
}

/* A wait for the GIL ends by a timeout every few milliseconds, so it may have no waker. */
static int read_runtime_lock(struct circumstance_reader *reader, uint32_t pid,
			     const struct stack_sample *sample, const struct runtime *runtime,
			     struct circumstances *found)
{
	uint64_t futex = sample->registers[native_cpu->system_call_arguments[0]];
	uint64_t pointer = sample->runtime_size ? sample_runtime_stack(sample)->lock_holder : 0;
	const struct interpreter_thread *holder = interpreter_thread_at(reader, pid, pointer);

	if (!runtime || sample->registers[native_cpu->system_call_register] != SYS_futex ||
	    futex - runtime->layout.lock_start >= runtime->layout.lock_size)
		return 0;
	if (!runtime->language->lock_name) {
		found->stopper = found->stopper ?: STOPPED_BY_RUNTIME;
		return 0;
	}
	if (pointer && holder->pointer == pointer && holder->thread.pid == pid)
		found->waker = holder->thread;
	return text_cache_add(reader->texts, runtime->language->lock_name, &found->lock);
}

int circumstances_read(struct circumstance_reader *reader, const struct collected_thread *thread,
		       const struct stack_sample *sample, const struct runtime *runtime,
		       struct circumstances *found)
{
	const struct thread_slot *slot = thread->slot;
	const struct wait *wait = &sample->wait;

	*found = (struct circumstances){ 0 };
	if (sample->kind == SAMPLE_WAIT || sample->kind == SAMPLE_BRIEF_WAIT) {
		*found = (struct circumstances){ .waker = wait->waker,
						 .rival = wait->rival,
						 .rival_ns = wait->rival_ns,
						 .stopper = wait->stopper,
						 .rival_is_tracer = wait->rival_is_tracer,
						 .is_throttled = wait->is_throttled };
		TRY(read_lock(reader->texts, sample, found));
		TRY(read_runtime_lock(reader, slot->pid, sample, runtime, found));
	}
	if (sample->runtime_size && !sample->goroutine.address)
		note_interpreter_thread(reader, slot, sample->thread_pointer);
	found->serves_request = sample->serves_request || thread->request;
	if (sample->details.time == sample->time)
		TRY(read_details(reader, sample, found));
	return read_request(reader, thread, sample, found);
}
