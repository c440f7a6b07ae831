/* Calls the leaf until its input ends. With FAULTS it throws from a signal handler inside it. */
#include <csignal>
#include <cstdio>
#include <poll.h>

extern "C" long t_leaf(const long *values, long count);

static void call_leaf()
{
#ifdef FAULTS
	struct sigaction action = {};

	action.sa_handler = [](int) { throw 1; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	try {
		t_leaf(nullptr, 1);
	} catch (int) {
		return;
	}
#else
	const long value = 1;

	t_leaf(&value, 1);
#endif
}

int main()
{
	struct pollfd input = { 0, POLLIN, 0 };

	do {
		call_leaf();
		puts("called");
		fflush(stdout);
	} while (poll(&input, 1, 20) == 0);
	getchar();
	return 0;
}
