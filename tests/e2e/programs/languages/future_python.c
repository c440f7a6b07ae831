/* Has the symbols of a CPython release that does not exist, and keeps one function busy. */
#include <stdio.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096];

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	for (volatile unsigned long spins = 0;; spins++)
		continue;
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	_PyEval_EvalFrameDefault();
}
