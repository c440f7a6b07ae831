/* A breakpoint goes only into code that is as it was planned, and one that is missing is named. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "commands.h"
#include "process/image.h"

E2E_SUITE(live_code);

#define COMMANDS "$PROGRAMS/commands"
#define TRACE_ALL "--stream -f 't_*' --match-later"

static void assert_not_probed(const char *change, const char *reason)
{
	struct commanded target = start_commanded(COMMANDS);

	command(&target, change);

	struct process tracer = start_tracer(&target.process, TRACE_ALL);

	command(&target, "call");
	command(&target, "nap");
	assert_number(stop(&tracer, SIGINT).status, 0);
	assert_contains(warnings_of("code-not-probed"),
			text("no probes on t_alone of commands: %s", reason));
	assert_text(call_tree("commands"), "t_nap()");
}

Test(live_code, writable_and_moved_code_is_named)
{
	assert_not_probed("writable", "the code is writable");
	assert_not_probed("move", "the code is no longer mapped from the file");
	assert_contains(warnings_of("code-not-read"), "code in anonymous memory");
}

Test(live_code, code_that_moves_during_the_recording_is_named)
{
	struct commanded target = start_commanded(COMMANDS);
	struct process tracer = start_tracer(&target.process, TRACE_ALL);

	command(&target, "move");
	await_output(&tracer, "no probes on t_alone of commands: the code is no longer mapped");
}

Test(live_code, each_process_is_compared_with_the_file)
{
	struct commanded target = start_commanded(COMMANDS);

	command(&target, "children 1 patched");
	await_output(&target.process, "patched\n");

	struct process tracer = start_tracer(&target.process, TRACE_ALL);

	command(&target, "call");
	stop(&tracer, SIGINT);
	assert_contains(warnings_of("code-not-probed"), "the code in memory differs from the file");
	assert_number(calls_of(report(), "t_alone"), 1);
}

static struct process trace_plugin(struct commanded *target)
{
	run_ok("cp $PROGRAMS/plugins/* .");
	*target = start_commanded(COMMANDS);
	command(target, "load ./ONE.so");

	struct process tracer = start_tracer(&target->process, TRACE_ALL);

	begin_command(target, "plugin t_one");
	await_calls("t_one", 1);
	return tracer;
}

Test(live_code, a_library_that_replaces_one_of_the_same_size_is_probed)
{
	struct commanded target;

	trace_plugin(&target);
	command(&target, "load ./TWO.so");
	begin_command(&target, "plugin t_two");
	await_calls("t_two", 1);
}

Test(live_code, a_file_that_is_overwritten_loses_its_probes_first_and_is_planned_anew)
{
	struct commanded target;

	trace_plugin(&target);
	command(&target, "overwrite ./ONE.so TWO.so");
	begin_command(&target, "plugin t_two");
	await_calls("t_two", 1);
	assert_number(finish(&target.process).status, 0);
}

Test(live_code, a_file_that_overlayfs_has_copied_up_is_named)
{
	mount_privately("tmpfs", "");
	run_ok("cd " MOUNT_POINT "; mkdir low up work all; cp " COMMANDS " low");
	if (mount("overlay", MOUNT_POINT "/all", "overlay", 0,
		  "lowerdir=" MOUNT_POINT "/low,upperdir=" MOUNT_POINT "/up,workdir=" MOUNT_POINT
		  "/work") < 0) {
		cr_assert_eq(errno, ENODEV, "%s", strerror(errno));
		cr_skip_test("this kernel has no overlayfs");
	}

	struct commanded target = start_commanded(MOUNT_POINT "/all/commands");

	run_ok("chmod 700 " MOUNT_POINT "/all/commands");

	struct process tracer = start_tracer(&target.process, TRACE_ALL);

	stop(&tracer, SIGINT);
	assert_contains(warnings_of("code-not-probed"), "overlayfs has copied the file up");
}

Test(live_code, a_return_probe_is_kept_from_a_process_that_it_would_abort)
{
	need_return_probes();

	/* The target is safe for one. The child that it has from before its exec is not. */
	struct process target = start("sh -c 'exec 3<&0; $PROGRAMS/leaf/FAULTS <&3 >child & "
				      "until grep -qs called child; do sleep 0.01; done; "
				      "exec $PROGRAMS/leaf/PLAIN'");

	await_output(&target, "called");
	assert_contains(run_ok("$TRACER list -p %d -f t_leaf", target.pid).out, "uretprobe");

	struct process tracer = start_tracer(&target, "--stream -f t_leaf");

	await_calls("t_leaf", 3);
	stop(&tracer, SIGINT);
	assert_contains(warnings_of("code-not-probed"), "return probes are not safe");
	assert_text(warnings_of("process-ended"), "");
}

Test(live_code, a_library_that_turns_up_later_is_safe_for_every_process)
{
	struct process target =
		start("sh -c 'echo ready; read a; $PROGRAMS/leaf/PLAIN; $PROGRAMS/leaf/FAULTS'");

	await_output(&target, "ready");
	start_tracer(&target, "--stream -f t_leaf --match-later");
	send_line(&target);
	await_calls("t_leaf", 1);
	send_line(&target);
	run_ok("until $TRACER dump 2>&- | grep -q FAULTS; do kill -0 %d || exit; sleep 0.05; done",
	       target.pid);
	assert_number(finish(&target).status, 0);
}

Test(live_code, no_call_is_probed_where_a_process_could_turn_on_a_shadow_stack)
{
	if (IS_ARM64)
		cr_skip_test("CET is a feature of x86-64");

	struct commanded target = start_commanded(COMMANDS);
	const char *count = text("$TRACER list -p %d -m 'libc*' | grep -c '0x[0-9a-f]* call'",
				 target.process.pid);

	run_ok("echo 'flags : fpu' >without; echo 'flags : fpu user_shstk' >with");
	mount_privately("tmpfs", "");
	cr_assert_eq(mount("without", "/proc/cpuinfo", NULL, MS_BIND, NULL), 0);
	cr_assert_gt(strtol(run("%s", count).out, NULL, 10), 0);
	cr_assert_eq(mount("with", "/proc/cpuinfo", NULL, MS_BIND, NULL), 0);
	assert_text(run("%s", count).out, "0\n");
}

/* As a tool does that gives a marker another semaphore. */
static void use_first_marker(pid_t pid)
{
	AUTO(image) image = NULL;

	cr_assert_eq(image_create_from_process(pid, &image), 0);

	const struct module *program = image->modules.items[0];
	const char *type = read_file("/sys/bus/event_source/devices/uprobe/type");
	uint64_t unused_padding = EI_PAD + 1;
	struct perf_event_attr attributes = {
		.type = (uint32_t)strtoul(type, NULL, 10),
		.size = sizeof(attributes),
		.config = unused_padding << 32,
		.uprobe_path = (uintptr_t)program->path,
		.probe_offset =
			elf_file_offset(&program->file, program->markers.list.items[0].address),
	};

	cr_assert_geq(syscall(SYS_perf_event_open, &attributes, getpid(), -1, -1, 0), 0, "%s",
		      strerror(errno));
}

Test(live_code, a_marker_that_another_tool_uses_costs_only_its_span)
{
	run_ok("cp " COMMANDS " .");

	struct commanded target = start_commanded("./commands");

	use_first_marker(target.process.pid);

	struct process tracer = start_tracer(&target.process, TRACE_ALL " --span part=begin,end");

	command(&target, "marked");
	command(&target, "nap");
	assert_contains(stop(&tracer, SIGINT).err, "another tool is using its USDT marker");
	assert_contains(call_tree("commands"), "t_nap()");
	assert_number(count_text(run_ok("$TRACER list commands -f t_marked").out, " nop"), 0);
}

static bool has_tail_call(int program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(program, &info, &size);

	size_t count = info.xlated_prog_len / sizeof(struct bpf_insn);
	AUTO_FREE struct bpf_insn *code = calloc(count, sizeof(*code));

	info = (struct bpf_prog_info){ .xlated_prog_len = info.xlated_prog_len,
				       .xlated_prog_insns = (uintptr_t)code };
	cr_assert_eq(bpf_obj_get_info_by_fd(program, &info, &size), 0);
	for (size_t i = 0; i < count; i++)
		if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
		    code[i].imm == BPF_FUNC_tail_call)
			return true;
	return false;
}

static int find_probe_program(pid_t tracer)
{
	const char *ids = run_ok("cat /proc/%d/fdinfo/* 2>&- | grep ^prog_id", tracer).out;

	for (const char *at = ids; (at = strchr(at, ':')); at++) {
		int program = bpf_prog_get_fd_by_id((uint32_t)strtoul(at + 1, NULL, 10));
		struct bpf_prog_info info = { 0 };

		if (bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) }) == 0 &&
		    info.type == BPF_PROG_TYPE_KPROBE)
			return program;
	}
	return -1;
}

/* That is the verifier's condition for not giving it one stack for each CPU. */
Test(live_code, a_probes_program_still_has_its_tail_call_once_it_is_verified)
{
	static const char *const backends[] = { "auto", "tracefs" };
	struct commanded target = start_commanded(COMMANDS);

	for (size_t i = 0; i < 2; i++) {
		struct process tracer = start_tracer(
			&target.process, text("-d forever -f t_nap --backend %s", backends[i]));

		cr_assert(has_tail_call(find_probe_program(tracer.pid)));
		stop(&tracer, SIGINT);
	}
}
