#include "collect/contexts.h"

#include <string.h>

#include "base/error.h"
#include "base/idmap.h"
#include "binary/variables.h"

/* Then all are forgotten, and found again as they are needed. */
#define MAX_KNOWN_PROGRAMS 2048

struct contexts {
	struct context_symbols symbols;
	struct programs *programs;
	struct binary_cache *cache;
	VEC(struct context_addresses) known;
	struct idmap index_of_program;
};

int contexts_create(const struct context_symbols *symbols, struct programs *programs,
		    struct binary_cache *cache, struct contexts **out)
{
	*out = malloc(sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct contexts){ .symbols = *symbols, .programs = programs, .cache = cache };
	return 0;
}

void contexts_destroy(struct contexts *contexts)
{
	if (!contexts)
		return;
	vec_free(&contexts->known);
	idmap_deinit(&contexts->index_of_program);
	free(contexts);
}

/* The executable is first, as its copy of a library's variable is the one that is used. */
static struct context_address find_address(const struct image *image, const char *name)
{
	struct address_range variable;

	vec_for_each(module, &image->modules)
		if (module_find_variable(*module, name, &variable))
			return (struct context_address){ variable.start +
								 image_bias(image, *module),
							 variable.size != sizeof(char *) };
	return (struct context_address){ 0 };
}

bool context_exists(const struct image *image, const char *name)
{
	return find_address(image, name).address;
}

/* `*found` is NULL if the process no longer runs that program. */
static int find_program(struct contexts *contexts, pid_t pid, uint64_t program,
			const struct context_addresses **found)
{
	struct context_addresses addresses = { 0 };
	AUTO(image) view = NULL;
	uint32_t index;

	*found = NULL;
	if (!idmap_find(&contexts->index_of_program, program, &index)) {
		if (process_program(pid) != program ||
		    image_create_view(contexts->cache, pid, &view) < 0 ||
		    process_program(pid) != program)
			return 0;
		for (size_t i = 0; i < contexts->symbols.count; i++)
			addresses.of[i] = find_address(view, contexts->symbols.names[i]);
		if (contexts->known.count == MAX_KNOWN_PROGRAMS) {
			contexts->known.count = 0;
			idmap_deinit(&contexts->index_of_program);
		}
		index = (uint32_t)contexts->known.count;
		TRY(programs_set_contexts(contexts->programs, program, &addresses));
		TRY(vec_push(&contexts->known, addresses));
		TRY(idmap_add(&contexts->index_of_program, program, index));
	}
	*found = &contexts->known.items[index];
	return 0;
}

int contexts_admit(struct contexts *contexts, pid_t pid)
{
	const struct context_addresses *unused;

	return find_program(contexts, pid, process_program(pid), &unused);
}

static void read_string(pid_t thread, struct context_address where, char string[CONTEXT_BYTES])
{
	uint64_t address = where.is_array ? where.address : 0;

	if (where.address && !where.is_array)
		process_read_memory(thread, where.address, &address, sizeof(address));
	string[address ? process_read_memory(thread, address, string, CONTEXT_BYTES - 1) : 0] =
		'\0';
}

int contexts_read(struct contexts *contexts, const struct thread_slot *slot,
		  const struct stack_sample *sample, char text[CONTEXT_TEXT_SIZE])
{
	/* BPF did not see this wait begin, and the thread is still in it. */
	bool is_unseen = sample->end == UINT64_MAX && sample->wait.began_unseen;
	const struct context_addresses *addresses;
	size_t used = 0;

	*text = '\0';
	TRY(find_program(contexts, (pid_t)slot->pid, sample->program, &addresses));
	for (size_t i = 0; i < contexts->symbols.count; i++) {
		char string[CONTEXT_BYTES];

		if (is_unseen && addresses)
			read_string((pid_t)slot->tid, addresses->of[i], string);
		else
			snprintf(string, sizeof(string), "%.*s", CONTEXT_BYTES - 1,
				 sample->contexts[i]);
		if (*string)
			used += (size_t)snprintf(text + used, CONTEXT_TEXT_SIZE - used, "%s%s%s",
						 used ? " | " : "", string,
						 strlen(string) == CONTEXT_BYTES - 1 ? "..." : "");
	}
	if (is_unseen && slot->watch.wait.since != sample->time)
		*text = '\0';
	return 0;
}
