#include <criterion/criterion.h>

#include "cpu_x86_64.h"

/* Asks the CPU itself. The red zone is stepped over, since the compiler may be using it. */
#define CPU_SAYS(suffix, flags)                                                                    \
	({                                                                                         \
		bool holds;                                                                        \
		__asm__("lea -128(%%rsp), %%rsp; push %1; popf; set" suffix                        \
			" %0; lea 128(%%rsp), %%rsp"                                               \
			: "=q"(holds)                                                              \
			: "r"(flags)                                                               \
			: "cc");                                                                   \
		holds;                                                                             \
	})

Test(conditions, all_sixteen_agree_with_the_cpu_for_every_setting_of_the_flags)
{
	for (__u64 bits = 0; bits < 32; bits++) {
		__u64 flags = (bits & 1) | (bits & 2) << 1 | (bits & 12) << 4 | (bits & 16) << 7;
		bool truth[] = { CPU_SAYS("o", flags),	CPU_SAYS("no", flags),
				 CPU_SAYS("b", flags),	CPU_SAYS("ae", flags),
				 CPU_SAYS("e", flags),	CPU_SAYS("ne", flags),
				 CPU_SAYS("be", flags), CPU_SAYS("a", flags),
				 CPU_SAYS("s", flags),	CPU_SAYS("ns", flags),
				 CPU_SAYS("p", flags),	CPU_SAYS("np", flags),
				 CPU_SAYS("l", flags),	CPU_SAYS("ge", flags),
				 CPU_SAYS("le", flags), CPU_SAYS("g", flags) };

		for (__u8 condition = 0; condition < 16; condition++)
			cr_assert_eq(cpu_condition_holds(condition, flags), truth[condition],
				     "condition %d, flags %llx", condition, flags);
	}
}
