/* Whose fault slow work was. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "troubles.h"

E2E_SUITE(culprits);

#define HOLDING_TIME (200 * MILLISECOND)

static const json_t *culprit_of(struct found found)
{
	const json_t *culprit = json_object_get(found.incident, "culprit");

	cr_assert(json_is_object(culprit), "no culprit: %s", describe(&found));
	return culprit;
}

static const json_t *wait_of(struct found found)
{
	return json_object_get(found.incident, "wait");
}

Test(culprits, a_mutex_leads_to_its_holder_and_to_what_that_was_doing)
{
	for_each_probing(options)
	{
		struct process server = start_troubles("");
		struct client holder = connect_client(&server), waiter = connect_client(&server),
			      releaser = connect_client(&server);
		struct process tracer = record_troubles(&server, text("--requests %s", *options));

		send_text(holder, "hold 1\n");
		await_output(&server, "holding");
		request_and_block(&server, waiter, "want 2\n", "wanting");
		clock_sleep(HOLDING_TIME);
		request(releaser, "release\n");
		await_state(await_answer(waiter), 'S');

		const char *screen = first_screen(&tracer);
		struct found found = worst_on(waiter.tid, "blocked", "t_want");
		const json_t *culprit = culprit_of(found);

		assert_number(number(culprit, "pid"), server.pid);
		assert_number(number(culprit, "tid"), holder.tid);
		assert_text(string(culprit, "name"), "troubles");
		/* An emulated holder may get no sample while it has the request in hand. */
		if (!getenv("IS_EMULATED") || json_is_string(json_object_get(culprit, "request")))
			assert_text(string(culprit, "request"), "hold 1");
		assert_contains(stack_of(culprit), "t_hold > t_rebuild_index");
		assert_contains(joined_names(culprit, "release_stack"), "t_hold");
		assert_contains(string(wait_of(found), "lock"), "the mutex at 0x");
		assert_contains(joined_names(wait_of(found), "kernel_stack"), "futex_wait");
		assert_contains(screen, text("blocked on a lock that troubles (%d, thread %d) held",
					     server.pid, holder.tid));
		stop(&server, SIGKILL);
	}
}

Test(culprits, a_chain_of_waiters_leads_to_its_root_which_may_be_idle)
{
	for_each_probing(options)
	{
		struct process server = start_troubles("");
		struct client holder = connect_client(&server), waiters[3];

		for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
			waiters[i] = connect_client(&server);

		struct process tracer = record_troubles(&server, text("--requests %s", *options));

		request(holder, "begin transfer\n");
		request_and_block(&server, waiters[0], "want\n", "wanting");
		request_and_block(&server, waiters[1], "want\n", "wanting");
		request_and_block(&server, waiters[2], "cross\n", "wanting");
		clock_sleep(HOLDING_TIME);
		request(holder, "commit\n");
		for (size_t i = 0; i < ARRAY_SIZE(waiters); i++)
			await_state(await_answer(waiters[i]), 'S');
		assert_contains(first_screen(&tracer),
				text("%d was idle and kept the lock", holder.tid));

		const json_t *culprit = culprit_of(worst_on(waiters[2].tid, "blocked", "t_cross"));
		const json_t *queue = json_object_get(culprit, "queue");

		assert_number(number(culprit, "tid"), holder.tid);
		assert_text(string(culprit, "state"), "idle");
		assert_text(string(culprit, "request"), "begin transfer");
		assert_number(number(queue, "tid"), waiters[1].tid);
		assert_number(number(queue, "length"), 2);
		stop(&server, SIGKILL);
	}
}

Test(culprits, a_deadlock_from_before_the_recording_is_named)
{
	struct process server = start_troubles("");
	struct client first = connect_client(&server), second = connect_client(&server);

	request(first, "begin\n");
	request_and_block(&server, second, "cross\n", "wanting");
	request_and_block(&server, first, "other\n", "crossing");
	assert_contains(run_ok("$TRACER -p %d -d 200ms", server.pid).err, "deadlocked");

	struct found found = worst_on(first.tid, "blocked", "t_other");

	cr_assert(is_lower_bound(&found));
	assert_number(number(culprit_of(found), "tid"), second.tid);
	assert_text(string(culprit_of(found), "state"), "deadlocked");
}

Test(culprits, a_file_lock_leads_to_the_file_and_to_another_process_whether_or_not_it_lets_go)
{
	for (int lets_go = 0; lets_go < 2; lets_go++) {
		struct process server = start_troubles("");
		struct client waiter = connect_client(&server);
		struct process tracer = record_troubles(&server, "");
		int fd = open("locked", O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
		char path[PATH_MAX];

		cr_assert_eq(flock(fd, LOCK_EX), 0);
		request_and_block(&server, waiter, "flock\n", "wanting");
		clock_sleep(HOLDING_TIME);
		if (lets_go) {
			flock(fd, LOCK_UN);
			await_state(await_answer(waiter), 'S');
		}
		assert_contains(first_screen(&tracer),
				text("on a lock on %s that", realpath("locked", path)));

		struct found found = worst_on(waiter.tid, "blocked", "t_flock");

		assert_number(number(culprit_of(found), "pid"), getpid());
		assert_text(string(wait_of(found), "system_call"), "flock");
		assert_text(string(wait_of(found), "file"), path);
		assert_contains(joined_names(wait_of(found), "kernel_stack"), "lock_inode_wait");
		stop(&server, SIGKILL);
		close(fd);
	}
}

Test(culprits, a_process_that_hogs_the_cpu_is_named)
{
	for_each_probing(options)
	{
		run_ok("cp $PROGRAMS/spikes hog");

		struct process server = start_troubles("taskset -c 0 nice -n 3"),
			       hog = start("nice -n -5 taskset -c 0 ./hog steady");
		struct client client = connect_client(&server);
		struct process tracer = record_troubles(&server, *options);

		request(client, "compute\n");
		stop(&hog, SIGKILL);
		assert_contains(first_screen(&tracer),
				text("waiting for a CPU that hog (%d) had", hog.pid));
		assert_number(
			number(culprit_of(worst_on(client.tid, "runnable", "t_compute")), "pid"),
			hog.pid);
		stop(&server, SIGKILL);
	}
}

/* Makes a cgroup with that controller, in whichever version has it. Returns whether that is v2. */
static bool make_cgroup(const char *controller, const char **path)
{
	const char *v1 = text("/sys/fs/cgroup/%s", controller);
	bool is_v2 = access(text("%s/tasks", v1), F_OK) != 0;

	if (is_v2)
		mount_privately("cgroup2", NULL);
	*path = text("%s/tracer-test-%d", is_v2 ? MOUNT_POINT : v1, getpid());
	if (mkdir(*path, 0755) < 0 ||
	    (is_v2 && strcmp(controller, "cpu") == 0 &&
	     run("echo +cpu >" MOUNT_POINT "/cgroup.subtree_control").status)) {
		rmdir(*path);
		cr_skip_test("no cgroup with the %s controller can be made here", controller);
	}
	return is_v2;
}

Test(culprits, a_cgroup_quota_is_throttling_and_its_limit_is_given)
{
	const char *cgroup;

	if (make_cgroup("cpu", &cgroup))
		run_ok("echo 10000 50000 >%s/cpu.max", cgroup);
	else
		run_ok("echo 50000 >%1$s/cpu.cfs_period_us; echo 10000 >%1$s/cpu.cfs_quota_us",
		       cgroup);

	struct process server = start_troubles("");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "--probe none");

	run_ok("echo %d >%s/cgroup.procs", server.pid, cgroup);
	request(client, "compute\n");

	const char *screen = first_screen(&tracer);

	stop(&server, SIGKILL);
	rmdir(cgroup);
	assert_contains(
		screen,
		text("throttled by the CPU quota of cgroup tracer-test-%d, 10 ms in every 50 ms",
		     getpid()));

	const json_t *limit =
		json_object_get(worst_on(client.tid, "throttled", "t_compute").incident, "limit");

	assert_number(number(limit, "quota_ns"), 10 * MILLISECOND);
	assert_number(number(limit, "period_ns"), 50 * MILLISECOND);
}

static void assert_stopped_once(const char *screen, const char *stopper)
{
	const json_t *worst = json_array_get(json_object_get(report(), "incidents"), 0);

	assert_contains(screen, text("stopped by a %s", stopper));
	assert_text(string(worst, "cause"), "stopped");
	assert_text(string(worst, "stopped_by"), stopper);
	assert_number(number(worst, "count"), 1);
	cr_assert_geq(number(worst, "max_ns"), (long long)HOLDING_TIME);
}

Test(culprits, a_stop_by_a_signal_is_one_occurrence_for_all_threads)
{
	struct process server = start_troubles("");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "");

	suspend(&server);
	clock_sleep(2 * HOLDING_TIME);
	kill(server.pid, SIGCONT);
	request(client, "hello\n");
	assert_stopped_once(first_screen(&tracer), "signal");
}

Test(culprits, a_freezer_is_a_stop_too)
{
	const char *cgroup;
	bool is_v2 = make_cgroup("freezer", &cgroup);
	struct process server = start_troubles("");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "");

	run_ok("echo %d >%s/cgroup.procs", server.pid, cgroup);
	run_ok(is_v2 ? "echo 1 >%s/cgroup.freeze" : "echo FROZEN >%s/freezer.state", cgroup);
	clock_sleep(3 * HOLDING_TIME);
	run_ok(is_v2 ? "echo 0 >%s/cgroup.freeze" : "echo THAWED >%s/freezer.state", cgroup);
	request(client, "hello\n");

	const char *screen = first_screen(&tracer);

	stop(&server, SIGKILL);
	rmdir(cgroup);
	assert_stopped_once(screen, "freezer");
}

Test(culprits, a_slow_fsync_names_its_file_and_shows_the_kernels_stack)
{
	struct statfs disk;

	if (statfs(".", &disk) < 0 ||
	    (disk.f_type != EXT4_SUPER_MAGIC && disk.f_type != XFS_SUPER_MAGIC))
		cr_skip_test("the test's directory is not on a disk");

	struct process server = start_troubles("");
	struct client client = connect_client(&server);
	struct process tracer = start_tracer(&server, "-d forever -m libc.so.6 -f fsync");
	char path[PATH_MAX];

	request(client, "sync\n");
	assert_contains(first_screen(&tracer),
			text("blocked in fsync on %s", realpath("synced", path)));

	const json_t *wait = wait_of(worst_on(client.tid, "blocked", "t_sync > fsync"));

	assert_text(string(wait, "file"), path);
	assert_contains(joined_names(wait, "kernel_stack"), "sync");
}

Test(culprits, running_in_the_kernel_has_the_kernels_stack_and_running_outside_it_has_none)
{
	struct process server = start_troubles("nice -n -20");
	struct client client = connect_client(&server);
	struct process tracer = record_troubles(&server, "");

	request(client, "populate\n");
	request(client, "job\n");

	const char *screen = first_screen(&tracer), *entry = IS_ARM64 ? "el0_svc" : "do_syscall_64";

	assert_contains(screen, "running in the kernel");
	cr_assert_null(strstr(screen, entry), "%s", screen);
	assert_contains(joined_names(worst_on(client.tid, "running", "t_populate").incident,
				     "kernel_stack"),
			entry);
	assert_text(
		joined_names(worst_on(client.tid, "running", "t_sort").incident, "kernel_stack"),
		"");
}

Test(culprits, waiting_for_another_server_names_it_and_a_loop_that_sleeps_is_no_incident)
{
	for_each_probing(options)
	{
		struct process server = start_troubles("");
		struct client client = connect_client(&server);
		struct process tracer = record_troubles(&server, *options);

		request(client, "spawn\n");
		await_output(&server, "asked");
		first_screen(&tracer);

		const char *said = read_file(server.out_path);
		struct found found =
			worst_on((pid_t)strtol(strstr(said, "asked") + strlen("asked"), NULL, 10),
				 "blocked", NULL);

		assert_text(string(found.incident, "function"), "t_ask");
		assert_text(string(wait_of(found), "peer"),
			    text("127.0.0.1:%ld", strtol(said + strlen("port"), NULL, 10)));
		stop(&server, SIGKILL);
	}
}
