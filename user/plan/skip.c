#include "plan/skip.h"

const char *skip_reason(enum skip skip)
{
	static const char *const reasons[] = {
		[SKIP_NONE] = "not skipped",
		[SKIP_BRIEF] = "too brief to be slow",
		[SKIP_NO_SIZE] = "its size is unknown",
		[SKIP_TOO_LARGE] = "over 4 MiB of code",
		[SKIP_TOO_MANY_EXITS] = "over 4,096 exits",
		[SKIP_RESOLVER] = "an ifunc, which only picks an implementation",
		[SKIP_NOT_CALLED] = "not entered by a call",
		[SKIP_DATA_IN_CODE] = "may have data among its code",
		[SKIP_CALLS_INTO_ITSELF] = "calls into its own middle",
		[SKIP_UNKNOWN_JUMPS] = "its jumps cannot be followed",
		[SKIP_UNWIND_MISMATCH] = "its code and its unwind table disagree",
		[SKIP_NO_PROBE_SITE] = "an entry or exit instruction cannot be probed",
		[SKIP_SHARED_CODE] = "shares code with another function",
		[SKIP_PATCHED] = "its code in memory differs from its file",
		[SKIP_HALF_A_SPAN] = "holds only one end of a span",
		[SKIP_MARKER_IN_USE] = "another tool is using its USDT marker in another way",
		[SKIP_KERNEL_REFUSED] = "the kernel refused one of its instructions",
		[SKIP_UNBALANCED_STACK] = "leaves data on the stack",
		[SKIP_NO_GOROUTINE_POINTER] = "Go's pointer to the running goroutine was not found",
		[SKIP_HASHED_AT_START] =
			"the program hashes this code as it starts; start it, then attach with -p",
		[SKIP_COPIED_AT_START] = ("the program remaps a copy of this code, as for huge "
					  "pages; turn that off, or use --sample"),
		[SKIP_LINKED_IN] = "start-up code that the linker adds to every file",
	};

	return reasons[skip];
}
