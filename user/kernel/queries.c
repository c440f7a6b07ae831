/* What the programs are asked, or told, in order to explain slow work. */
#include "kernel/programs.h"

#include "base/error.h"
#include "base/text.h"
#include "kernel/skeleton.h"

int programs_set_contexts(struct programs *programs, uint64_t program,
			  const struct context_addresses *addresses)
{
	int result = bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.context_addresses),
					 &program, addresses, BPF_ANY);

	return result < 0 ? programs_fail(-result, "read a global string") : 0;
}

int programs_set_runtime(struct programs *programs, uint64_t program,
			 const struct runtime_layout *layout)
{
	struct tracer_bpf *skeleton = programs->skeleton;
	int result = bpf_map_update_elem(bpf_map__fd(skeleton->maps.runtime_layouts), &program,
					 layout, BPF_ANY);

	if (result < 0)
		return programs_fail(-result, "read a language's runtime");
	skeleton->bss->has_runtimes = true;
	__atomic_fetch_add(&skeleton->bss->scopes_version, 1, __ATOMIC_SEQ_CST);
	return 0;
}

size_t programs_list_go_requests(const struct programs *programs,
				 struct in_process connections[MAX_GO_REQUESTS], void *values)
{
	uint32_t count = MAX_GO_REQUESTS, next;
	int result = bpf_map_lookup_batch(bpf_map__fd(programs->skeleton->maps.go_requests), NULL,
					  &next, connections, values, &count, NULL);

	/* That error says that the end was reached. */
	return result == 0 || result == -ENOENT ? count : 0;
}

void programs_forget_go_request(struct programs *programs, struct in_process connection)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.go_requests), &connection);
}

void programs_watch_parked(struct programs *programs, struct in_process goroutine, bool is_wanted)
{
	int map = bpf_map__fd(programs->skeleton->maps.parked_goroutines);

	programs->skeleton->bss->parked_goroutine_count += is_wanted ? 1 : -1;
	if (is_wanted)
		bpf_map_update_elem(map, &goroutine, &(uint8_t){ 0 }, BPF_ANY);
	else
		bpf_map_delete_elem(map, &goroutine);
}

const char *programs_name_kernel_address(const struct programs *programs, uint64_t address)
{
	struct tracer_bpf *skeleton = programs->skeleton;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	skeleton->bss->address_to_name = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.name_address), &run) < 0 ||
	    text_starts_with(skeleton->bss->name_of_address, "0x"))
		return NULL;
	return skeleton->bss->name_of_address;
}

/* See count_request(). */
static uint64_t middle_of_bucket(size_t bucket)
{
	return (uint64_t)(2 * (4 + bucket % 4) + 1) << bucket / 4 >> 1;
}

int programs_usual_request(const struct programs *programs, struct usual_time *usual)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();
	AUTO_FREE struct duration_counts *counts = calloc(cpus, sizeof(*counts));
	uint64_t below = 0;

	*usual = (struct usual_time){ 0 };
	if (!counts)
		return fail_memory();
	if (bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.request_durations),
				&(uint32_t){ 0 }, counts) < 0)
		return programs_fail(errno, "read the requests' durations");
	for (size_t bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
		for (size_t cpu = 1; cpu < cpus; cpu++)
			counts->of_bucket[bucket] += counts[cpu].of_bucket[bucket];
		usual->count += counts->of_bucket[bucket];
	}
	for (size_t bucket = 0; 2 * below < usual->count; below += counts->of_bucket[bucket++])
		usual->ns = middle_of_bucket(bucket);
	return 0;
}
