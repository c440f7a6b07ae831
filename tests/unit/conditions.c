#include <criterion/criterion.h>

#ifdef __x86_64__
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
#else
#include "cpu_arm64.h"

#define CPU_SAYS(suffix, flags)                                                                    \
	({                                                                                         \
		__u64 holds;                                                                       \
		__asm__("msr nzcv, %1; cset %0, " suffix : "=r"(holds) : "r"(flags) : "cc");       \
		holds;                                                                             \
	})

Test(conditions, all_fourteen_agree_with_the_cpu_for_every_setting_of_the_flags)
{
	for (__u64 flags = 0; flags < 1ULL << 32; flags += 1U << 28) {
		bool truth[] = { CPU_SAYS("eq", flags), CPU_SAYS("ne", flags),
				 CPU_SAYS("cs", flags), CPU_SAYS("cc", flags),
				 CPU_SAYS("mi", flags), CPU_SAYS("pl", flags),
				 CPU_SAYS("vs", flags), CPU_SAYS("vc", flags),
				 CPU_SAYS("hi", flags), CPU_SAYS("ls", flags),
				 CPU_SAYS("ge", flags), CPU_SAYS("lt", flags),
				 CPU_SAYS("gt", flags), CPU_SAYS("le", flags) };

		for (__u8 condition = 0; condition < 14; condition++)
			cr_assert_eq(cpu_condition_holds(condition, flags), truth[condition],
				     "condition %d, flags %llx", condition, flags);
	}
}
#endif
