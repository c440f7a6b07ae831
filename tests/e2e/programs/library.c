#include "traced.h"

volatile int library_state;

static TRACED int library_inner(int value)
{
	return library_state += value;
}

TRACED int library_outer(int value)
{
	return library_inner(value) + 1;
}

__attribute__((constructor)) static void library_setup(void)
{
	library_state = 1;
}
