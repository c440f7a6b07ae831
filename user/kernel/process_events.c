/* The programs' side of following processes: who is traced, and who has forked or called exec. */
#include "kernel/programs.h"

#include "kernel/skeleton.h"

int programs_admit(struct programs *programs, pid_t pid)
{
	int result = bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.traced_processes),
					 &pid, &(uint64_t){ 0 }, BPF_ANY);

	return result < 0 ? programs_fail(-result, "add a process") : 0;
}

void programs_dismiss(struct programs *programs, pid_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.traced_processes), &pid);
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.sampling_scopes), &pid);
}

bool programs_take_fork_event(struct programs *programs, struct fork_event *news)
{
	return bpf_map_lookup_and_delete_elem(bpf_map__fd(programs->skeleton->maps.new_children),
					      NULL, news) == 0;
}

bool programs_take_candidate(struct programs *programs, pid_t *pid)
{
	return bpf_map_lookup_and_delete_elem(bpf_map__fd(programs->skeleton->maps.candidates),
					      NULL, pid) == 0;
}

bool programs_lost_candidates(struct programs *programs)
{
	return __atomic_exchange_n(&programs->skeleton->bss->lost_candidates, 0, __ATOMIC_RELAXED);
}

size_t programs_thread_forecast(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->thread_forecast, __ATOMIC_RELAXED);
}

uint64_t programs_exec_time(const struct programs *programs, pid_t pid)
{
	uint64_t time = 0;

	bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.traced_processes), &pid, &time);
	return time;
}

uint64_t programs_oldest_fork(const struct programs *programs)
{
	int fd = bpf_map__fd(programs->skeleton->maps.forked_children);
	uint64_t oldest = 0, forked_at;
	uint32_t pid;

	if (!programs->skeleton->bss->has_forked_children)
		return 0;
	for (int at = bpf_map_get_next_key(fd, NULL, &pid); at == 0;
	     at = bpf_map_get_next_key(fd, &pid, &pid))
		if (bpf_map_lookup_elem(fd, &pid, &forked_at) == 0 &&
		    (!oldest || forked_at < oldest))
			oldest = forked_at;
	return oldest;
}

void programs_forget_forks(struct programs *programs)
{
	int fd = bpf_map__fd(programs->skeleton->maps.forked_children);

	for (uint32_t pid; bpf_map_get_next_key(fd, NULL, &pid) == 0;)
		bpf_map_delete_elem(fd, &pid);
	programs->skeleton->bss->has_forked_children = false;
	/* A fork may have come in between. */
	if (bpf_map_get_next_key(fd, NULL, &(uint32_t){ 0 }) == 0)
		programs->skeleton->bss->has_forked_children = true;
}

bool programs_take_child_place(struct programs *programs, struct child_place *place)
{
	return bpf_map_lookup_and_delete_elem(bpf_map__fd(programs->skeleton->maps.child_places),
					      NULL, place) == 0;
}

bool programs_is_exiting(const struct programs *programs, pid_t pid)
{
	return bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.wait_statuses), &pid,
				   &(uint32_t){ 0 }) == 0;
}

bool programs_take_wait_status(struct programs *programs, pid_t pid, int *status)
{
	return bpf_map_lookup_and_delete_elem(bpf_map__fd(programs->skeleton->maps.wait_statuses),
					      &pid, status) == 0;
}

static void publish_scopes(struct programs *programs)
{
	__atomic_fetch_add(&programs->skeleton->bss->scopes_version, 1, __ATOMIC_SEQ_CST);
}

int programs_set_scope(struct programs *programs, pid_t pid, enum sampling_scope scope)
{
	int fd = bpf_map__fd(programs->skeleton->maps.sampling_scopes);

	if (scope == SAMPLING_SLOW_CALLS) {
		if (bpf_map_delete_elem(fd, &pid) < 0)
			return 0;
	} else if (bpf_map_update_elem(fd, &pid, &(uint32_t){ scope }, BPF_ANY) < 0) {
		return programs_fail(errno, "sample a process");
	}
	publish_scopes(programs);
	return 0;
}

void programs_sample_all(struct programs *programs)
{
	programs->skeleton->bss->has_no_probes = true;
	publish_scopes(programs);
}

bool programs_samples_all(const struct programs *programs)
{
	return __atomic_load_n(&programs->skeleton->bss->has_no_probes, __ATOMIC_RELAXED);
}

bool programs_samples_process(const struct programs *programs, pid_t pid)
{
	uint32_t scope = SAMPLING_SLOW_CALLS;

	bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.sampling_scopes), &pid, &scope);
	return scope == SAMPLING_ALL || programs_samples_all(programs);
}

bool programs_has_admitted(const struct programs *programs, pid_t pid)
{
	return bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.traced_processes), &pid,
				   &(uint64_t){ 0 }) == 0;
}
