#include "kernel/self_check.h"

#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "arch/cpu.h"
#include "base/procfs.h"
#include "base/units.h"
#include "kernel/calibration.h"
#include "kernel/privileges.h"
#include "kernel/skeleton.h"
#include "kernel/slots.h"

#define TRIAL_RING 16
#define TRIAL_MEMORY (8U << 20)
#define TRIAL_WORKERS 8

__attribute__((format(printf, 4, 5))) static void add(struct self_check *self_check,
						      const char *subject, enum verdict verdict,
						      const char *format, ...)
{
	struct finding *finding = &self_check->findings[self_check->count++];
	va_list arguments;

	*finding = (struct finding){ .subject = subject, .verdict = verdict };
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
	self_check->has_failed |= verdict == VERDICT_FAILED;
}

static void check_system(struct self_check *self_check)
{
	struct utsname system = { 0 };

	uname(&system);
	add(self_check, "kernel", VERDICT_OK, "%s on %s, tracing %s code", system.release,
	    system.machine, native_cpu->name);
	if (access("/sys/kernel/btf/vmlinux", F_OK) == 0)
		add(self_check, "BTF", VERDICT_OK, "/sys/kernel/btf/vmlinux");
	else
		add(self_check, "BTF", VERDICT_FAILED,
		    "/sys/kernel/btf/vmlinux is missing; mount /sys, or use a kernel built with "
		    "CONFIG_DEBUG_INFO_BTF");
}

static void check_capabilities(struct self_check *self_check)
{
	static const struct {
		int number;
		const char *name;
	} capabilities[] = { { CAP_BPF, " CAP_BPF" },
			     { CAP_PERFMON, " CAP_PERFMON" },
			     { CAP_SYS_ADMIN, " CAP_SYS_ADMIN" },
			     { CAP_SYS_PTRACE, " CAP_SYS_PTRACE" },
			     { CAP_DAC_OVERRIDE, " CAP_DAC_OVERRIDE" } };
	char held[128] = "", *end = held;

	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
		if (has_capability(capabilities[i].number))
			end = stpcpy(end, capabilities[i].name);
	if (privileges_check() < 0)
		add(self_check, "capabilities", VERDICT_FAILED, "%s", error_message());
	else if (has_capability(CAP_SYS_PTRACE))
		add(self_check, "capabilities", VERDICT_OK, "%s", held + 1);
	else
		add(self_check, "capabilities", VERDICT_NOTE,
		    "%s; add CAP_SYS_PTRACE for other users' processes", held + 1);
}

static void check_lockdown(struct self_check *self_check)
{
	char modes[128];

	if (procfs_read("/sys/kernel/security/lockdown", modes, sizeof(modes)) < 0)
		add(self_check, "lockdown", VERDICT_OK, "not reported by this kernel");
	else if (strstr(modes, "[confidentiality]"))
		add(self_check, "lockdown", VERDICT_FAILED,
		    "confidentiality mode forbids tracing; boot with lockdown=integrity");
	else
		add(self_check, "lockdown", VERDICT_OK, "%s",
		    strstr(modes, "[integrity]") ? "integrity mode, which allows tracing" : "off");
}

static const char *missing_bpf_feature(void)
{
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) != 1)
		return "ring buffers";
	if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_TASK_STORAGE, NULL) != 1)
		return "task storage";
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) != 1)
		return "attach cookies";
	return NULL;
}

static void check_bpf(struct self_check *self_check)
{
	const char *missing;

	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_KPROBE, NULL) != 1)
		add(self_check, "BPF", VERDICT_FAILED,
		    "tracing programs do not load; leave any container that filters bpf(), or use "
		    "a kernel built with CONFIG_BPF_EVENTS");
	else if ((missing = missing_bpf_feature()))
		add(self_check, "BPF", VERDICT_FAILED, "no %s; use Linux 6.1 or later", missing);
	else
		add(self_check, "BPF", VERDICT_OK, "ring buffers, task storage, attach cookies");
}

static const struct backend *check_backends(struct self_check *self_check,
					    const struct backend *wanted)
{
	const struct backend *const backends[] = { &link_backend, &tracefs_backend }, *chosen;

	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		bool works = backends[i]->check() == 0;

		add(self_check, backends[i]->name, works ? VERDICT_OK : VERDICT_NOTE, "%s",
		    works ? "available" : error_message());
	}
	if (backend_choose(wanted, &chosen) == 0)
		add(self_check, "back end", VERDICT_OK, "%s", chosen->name);
	else
		add(self_check, "back end", VERDICT_FAILED, "%s", error_message());
	return chosen;
}

static int time_probes(const struct backend *backend, bool with_return_probes,
		       uint32_t costs[SITE_KINDS])
{
	struct programs_config config = { .uses_tracefs = backend == &tracefs_backend,
					  .settings.ring_mask = TRIAL_RING - 1 };
	AUTO(programs) programs = NULL;
	AUTO(workers) workers = NULL;
	AUTO(slots) slots = NULL;
	AUTO(attacher) attacher = NULL;

	TRY(workers_create(TRIAL_WORKERS, &workers));
	TRY(programs_create(&config, &programs));
	TRY(slots_create(programs, workers, 1, TRIAL_MEMORY, &slots));
	TRY(attacher_create(backend, programs, workers, &attacher));
	TRY(calibrate(attacher, with_return_probes));
	for (int kind = 0; kind < SITE_KINDS; kind++)
		costs[kind] = programs_hit_cost(programs, kind);
	return 0;
}

static void check_probes(struct self_check *self_check, const struct backend *backend)
{
	bool is_filtered = prctl(PR_GET_SECCOMP) > 0;
	uint32_t costs[SITE_KINDS];

	if (time_probes(backend, !is_filtered, costs) < 0) {
		add(self_check, "probes", VERDICT_FAILED, "%s", error_message());
		return;
	}
	add(self_check, "emulated probe", VERDICT_OK, "%s a hit", TIME_TEXT(costs[SITE_EMULATED]));
	add(self_check, "stepped probe", VERDICT_OK, "%s a hit", TIME_TEXT(costs[SITE_STEPPED]));
	if (is_filtered)
		add(self_check, "return probe", VERDICT_NOTE,
		    "not timed, as our seccomp filter might kill us for it; run outside the "
		    "sandbox");
	else
		add(self_check, "return probe", VERDICT_OK, "%s a hit",
		    TIME_TEXT(costs[SITE_RETURN_PROBE]));
}

void self_check_run(const struct backend *wanted, struct self_check *self_check)
{
	check_system(self_check);
	check_capabilities(self_check);
	check_lockdown(self_check);
	if (!self_check->has_failed)
		check_bpf(self_check);

	const struct backend *backend =
		self_check->has_failed ? NULL : check_backends(self_check, wanted);

	if (!self_check->has_failed)
		check_probes(self_check, backend);
}
