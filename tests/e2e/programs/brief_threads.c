/* Starts as many threads as its argument says, one after another. The last but 5,000 is slow. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "traced.h"

static TRACED void t_slow(void)
{
	usleep(1000);
	NOT_A_TAIL_CALL();
}

static TRACED void *t_thread(void *is_slow)
{
	if (is_slow) {
		pthread_setname_np(pthread_self(), "slow");
		t_slow();
	}
	return NULL;
}

int main(int count, char **arguments)
{
	for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, t_thread, left == 5000 ? &thread : NULL) != 0)
			return 1;
		pthread_join(thread, NULL);
	}
	return 0;
}
