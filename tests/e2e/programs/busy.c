/* Computes and then sleeps, with untraced functions between the traced ones. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

static volatile long sum;

static TRACED void t_leaf(void)
{
	for (long i = 0; i < 5000000; i++)
		sum++;
}

static TRACED void computing(long milliseconds)
{
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		t_leaf();
}

static TRACED void t_sleep(void)
{
	usleep(30000);
	NOT_A_TAIL_CALL();
}

static TRACED void sleeping(void)
{
	t_sleep();
	NOT_A_TAIL_CALL();
}

static TRACED void t_work(long milliseconds)
{
	computing(milliseconds);
	sleeping();
	NOT_A_TAIL_CALL();
}

/* The argument is the CPU time to use, in milliseconds. */
int main(int count, char **arguments)
{
	t_work(count > 1 ? strtol(arguments[1], NULL, 10) : 0);
	return 0;
}
