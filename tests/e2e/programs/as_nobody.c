/* as_nobody CAPABILITIES COMMAND...: runs the command as nobody, with a hex mask of capabilities.
 */
#include <grp.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

int main(int count, char **arguments)
{
	unsigned long long mask = count > 2 ? strtoull(arguments[1], NULL, 16) : 0;
	__u32 low = (__u32)mask, high = (__u32)(mask >> 32);
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[] = { { low, low, low }, { high, high, high } };

	if (count > 2 && prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0 &&
	    setgid(NOBODY) == 0 && setuid(NOBODY) == 0 && syscall(SYS_capset, &header, sets) == 0) {
		for (int capability = 0; capability < 64; capability++)
			if (mask >> capability & 1)
				prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
		execvp(arguments[2], arguments + 2);
	}
	perror("as_nobody");
	return 99;
}
