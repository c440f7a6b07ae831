/* Has no way to handle a signal, so nothing can look at a leaf function's stack. */
#include <stdio.h>

#include "traced.h"

static volatile long sum;

static TRACED void t_leaf(long passes)
{
	for (long i = 0; i < passes; i++)
		sum++;
}

static TRACED void t_caller(long passes)
{
	t_leaf(passes);
	NOT_A_TAIL_CALL();
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	t_caller(getchar());
	return 0;
}
