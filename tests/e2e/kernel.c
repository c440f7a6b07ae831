/* What no command line can bring about, and what a killed tracer leaves. */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "harness.h"
#include "random.h"
#include "session/recording.h"

E2E_SUITE(kernel);

static int discard_events(void *count, uint32_t thread, const struct trace_event *events,
			  size_t more)
{
	(void)thread, (void)events;
	*(size_t *)count += more;
	return 0;
}

static struct planned_function *find_function(const struct plan *plan, const char *name)
{
	vec_for_each(function, &plan->functions)
		if (function->symbol && strcmp(function->symbol->name, name) == 0)
			return function;
	cr_assert_fail("%s is not in the plan", name);
	return NULL;
}

Test(kernel, a_refused_instruction_costs_one_function)
{
	struct process process = start_scenario("repeat 3");
	const char *glob = "t_*";
	struct selection selection = { .functions.list = { &glob, 1, 1 } };
	struct recording_options options = { .mode = MODE_ALL_METHODS,
					     .selection = &selection,
					     .command_line = "" };
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(target_deinit) struct target target;
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;
	CLEANUP(loader_deinit) struct loader loader = { 0 };
	AUTO(recording) recording = NULL;
	size_t events = 0;

	cr_assert_eq(backend_choose(NULL, &options.backend), 0);

	cr_assert(target_init_running(&target, process.pid) == 0 &&
			  image_create_from_process(process.pid, &image) == 0 &&
			  plan_create(image, &(struct plan_options){ .selection = &selection },
				      &plan) == 0,
		  "%s", error_message());

	/* The planner knows better, so the site is moved by hand. */
	struct planned_function *locked = find_function(plan, "t_locked");
	size_t traced = plan_traced_count(plan);

	plan->sites.items[locked->first_site].address = locked->range.start;
	cr_assert(loader_init(&loader, &options, image) == 0 && loader_finish(&loader, plan) == 0 &&
			  recording_create(
				  &loader, plan, &catalog,
				  (struct trace_sink){ .take = discard_events, .context = &events },
				  &recording) == 0 &&
			  recording_start(recording, &target, -1) == 0,
		  "%s", error_message());
	send_line(&process);
	await_output(&process, "done");
	cr_assert(recording_stop(recording) == 0 && recording_finish(recording) == 0);
	assert_number(find_function(plan, "t_locked")->skip, SKIP_KERNEL_REFUSED);
	assert_number(plan_traced_count(plan), traced - 1);
	assert_number(events, 10);
}

static size_t changed_in_segment(const struct image *image, struct module *module,
				 const struct segment *segment)
{
	size_t changed = 0, size;
	const uint8_t *original = elf_file_bytes(&module->file, segment->address, &size);
	AUTO_FREE uint8_t *memory = malloc(size);

	cr_assert_eq(pread(image->memory_fd, memory, size,
			   (off_t)(segment->address + image_bias(image, module))),
		     (ssize_t)size);
	for (size_t i = 0; i < size; i++)
		changed += memory[i] != original[i];
	return changed;
}

/* How many bytes of the process's code differ from its files. */
static size_t changed_bytes(pid_t pid)
{
	AUTO(image) image = NULL;
	size_t changed = 0;

	cr_assert_eq(image_create_from_process(pid, &image), 0);
	vec_for_each(module, &image->modules)
		vec_for_each(segment, &(*module)->file.segments)
			if (segment->is_code)
				changed += changed_in_segment(image, *module, segment);
	return changed;
}

/* A change of probes that was under way at a kill is finished after it. */
static size_t bytes_left_changed(pid_t pid)
{
	for (uint64_t end = clock_now() + 60 * SECOND; clock_now() < end && changed_bytes(pid);)
		clock_sleep(100 * MILLISECOND);
	return changed_bytes(pid);
}

Test(kernel, only_the_target_is_probed_and_a_killed_tracer_leaves_its_code_as_it_was)
{
	struct process target = start_scenario("repeat 3"), bystander = start_scenario("repeat 3");
	struct process tracer = start_tracer(&target, "--all-methods");

	cr_assert_gt(changed_bytes(target.pid), 0);
	assert_number(changed_bytes(bystander.pid), 0);
	stop(&tracer, SIGKILL);
	assert_number(bytes_left_changed(target.pid), 0);
	assert_text(finish(&target).out, "ready\ndone\n");
}

static void await_probes(pid_t pid)
{
	for (int tries = 0; !changed_bytes(pid); tries++) {
		cr_assert_lt(tries, 60000, "no probe came");
		clock_sleep(MILLISECOND);
	}
}

/* stop() would first look for the tracer's helpers. */
static int kill_at_once(struct process *tracer)
{
	kill(tracer->pid, SIGKILL);
	return finish(tracer).status;
}

/* The first kill comes as the first probe does, and later ones while hot functions are muted. */
Test(kernel, a_tracer_killed_while_it_attaches_or_mutes_leaves_the_code_as_it_was)
{
	struct process target = start("$PROGRAMS/hazards busy");
	uint64_t seed = 9;
	size_t left = 0;

	await_output(&target, "ready");
	for (uint64_t latest = 1; latest <= 512 && !left; latest *= 8) {
		struct process tracer = start("$TRACER -p %d -d 300", target.pid);

		await_probes(target.pid);
		clock_sleep(random_below(&seed, latest * MILLISECOND));
		assert_number(kill_at_once(&tracer), 128 + SIGKILL);
		left = bytes_left_changed(target.pid);
	}

	struct outcome outcome = finish(&target);

	assert_number(outcome.status, 0);
	assert_text(outcome.out, "ready\n0 wrong\n");
	assert_number(left, 0);
}

/* Once it is enabled, the process is killed as any of its threads enters this system call. */
static int open_kill_switch(pid_t pid, int call)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attributes),
		.config = strtoull(read_file(MOUNT_POINT "/events/raw_syscalls/sys_enter/id"), NULL,
				   10),
		.sample_period = 1,
		.disabled = 1,
		.inherit = 1
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	cr_assert(fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, text("id == %d", call)) == 0 &&
			  fcntl(fd, F_SETOWN, pid) == 0 && fcntl(fd, F_SETSIG, SIGKILL) == 0 &&
			  fcntl(fd, F_SETFL, O_ASYNC) == 0,
		  "%s", strerror(errno));
	return fd;
}

/*
 * A thread that starts from now on runs only when no older one can, so at a kill it ends last.
 * Returns the newest thread.
 */
static pid_t favour_present_threads(pid_t pid)
{
	AUTO_CLOSEDIR DIR *threads = opendir(text("/proc/%d/task", pid));
	pid_t thread = 0;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		thread = (pid_t)strtol(entry->d_name, NULL, 10);
		if (thread && sched_setaffinity(thread, sizeof(one), &one) == 0)
			sched_setscheduler(thread, SCHED_FIFO | SCHED_RESET_ON_FORK,
					   &(struct sched_param){ .sched_priority = 1 });
	}
	return thread;
}

/* Returns tracer's exit status, which is 0 if the probes had all gone before the switch was on. */
static int kill_in_call(const struct process *target, int call)
{
	struct process tracer = start("sh -c 'read line; exec $TRACER -p %d -d 10'", target->pid);
	AUTO_CLOSE int kill_switch = open_kill_switch(tracer.pid, call);

	send_line(&tracer);
	await_probes(target->pid);
	favour_present_threads(tracer.pid);
	cr_assert_eq(ioctl(kill_switch, PERF_EVENT_IOC_ENABLE, 0), 0);
	return finish(&tracer).status;
}

/* A call that drops the last reference to a link removes its probes with SIGKILL pending. */
Test(kernel, a_tracer_killed_inside_a_call_that_can_release_a_link_leaves_the_code_as_it_was)
{
	static const int calls[] = { SYS_close_range, SYS_close, SYS_exit };

	need_links();
	mount_privately("tracefs", NULL);

	struct process target = start("$PROGRAMS/hazards busy");

	await_output(&target, "ready");
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		int status = 0;

		for (int tries = 0; !status && tries < 6; tries++)
			status = kill_in_call(&target, calls[i]);
		assert_number(status, 128 + SIGKILL);

		size_t left = bytes_left_changed(target.pid);

		cr_assert_eq(left, 0, "%zu left by a kill in system call %d", left, calls[i]);
	}
	assert_text(finish(&target).out, "ready\n0 wrong\n");
}

/* Tracefs probes are in the table that all threads share, which the last to end closes. */
Test(kernel, a_tracer_killed_while_one_of_its_threads_ends_leaves_the_code_as_it_was)
{
	mount_privately("tracefs", NULL);

	struct process target = start_scenario("repeat 1");
	struct process tracer =
		start("sh -c 'read line; exec $TRACER --backend tracefs --all-methods -p %d'",
		      target.pid);
	AUTO_CLOSE int kill_switch = open_kill_switch(tracer.pid, SYS_exit);

	send_line(&tracer);
	await_output(&tracer, "tracer: recording");
	sched_setscheduler(favour_present_threads(tracer.pid), SCHED_OTHER,
			   &(struct sched_param){ 0 });
	cr_assert_eq(ioctl(kill_switch, PERF_EVENT_IOC_ENABLE, 0), 0);
	assert_number(stop(&tracer, SIGINT).status, 128 + SIGKILL);
	assert_number(bytes_left_changed(target.pid), 0);
	/* This removes the events that it defined. */
	run_ok("$TRACER doctor");
}

Test(kernel, a_forked_child_is_rid_of_the_breakpoints_while_its_parent_keeps_them)
{
	if (!kernel_has_links())
		cr_skip_test(
			"on tracefs the kernel removes each inherited breakpoint when it is hit");

	struct process target = start_scenario("fork");
	struct process tracer = start_tracer(&target, "--all-methods --no-children");
	size_t in_parent = changed_bytes(target.pid);

	send_line(&target);
	await_output(&target, "is waiting");

	pid_t child = (pid_t)strtol(strstr(read_file(target.out_path), "child ") + strlen("child "),
				    NULL, 10);

	assert_number(bytes_left_changed(child), 0);
	assert_number(changed_bytes(target.pid), in_parent);
	assert_contains(stop(&tracer, SIGINT).err, "1 forked and not followed");
}

Test(kernel, a_tracer_killed_while_it_detaches_leaves_the_code_as_it_was)
{
	struct process target = start("$PROGRAMS/crowded --wait");

	await_output(&target, "ready");

	struct process tracer = start_tracer(&target, "--all-methods");
	size_t probed = changed_bytes(target.pid);

	kill(tracer.pid, SIGINT);
	while (changed_bytes(target.pid) == probed)
		continue;
	kill_at_once(&tracer);
	assert_number(bytes_left_changed(target.pid), 0);
}

/* Returns NULL if this machine has no such groups. */
static const char *make_group_for_tasks(void)
{
	const char *mount =
		access("/sys/fs/cgroup/pids", F_OK) ? "/sys/fs/cgroup" : "/sys/fs/cgroup/pids";
	const char *group = text("%s/tracer-test-%d", mount, getpid());

	if (mkdir(group, 0700) == 0 && access(text("%s/pids.max", group), W_OK) == 0)
		return group;
	rmdir(group);
	return NULL;
}

Test(kernel, a_limit_on_threads_that_the_target_may_share_is_never_reached)
{
	const char *group = make_group_for_tasks();

	if (!group)
		cr_skip_test("no cgroup with the pids controller can be made here");

	struct outcome outcome = run("sh -c 'echo 48 >%s/pids.max && echo $$ >%s/cgroup.procs && "
				     "exec $TRACER -- $PROGRAMS/many'",
				     group, group);
	const char *refusals = read_file(text("%s/pids.events", group));

	rmdir(group);
	assert_number(outcome.status, 0);
	assert_text(refusals, "max 0\n");
}
