#include "kernel/privileges.h"

#include "base/error.h"
#include "base/procfs.h"

bool has_capability(int capability)
{
	unsigned long long held;

	return procfs_number("/proc/self/status", "CapEff:", 16, &held) == 0 &&
	       held >> capability & 1;
}

int privileges_check(void)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return fail(EPERM, "recording needs root, or the capabilities CAP_BPF and CAP_PERFMON; run "
			   "tracer with sudo");
}
