/* The shapes of code that compilers make, built many ways and always making the same calls. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "traced.h"

int library_outer(int value);

static volatile int sum;
static volatile int one = 1;

static TRACED int leaf(int value)
{
	return sum += value;
}

static TRACED int spin(int passes)
{
	do
		sum++;
	while (--passes);
	return sum;
}

static TRACED int maybe(int value)
{
	if (value < 1)
		return sum;
	return leaf(value) + 1;
}

static TRACED int recurse(int depth)
{
	int result = depth ? recurse(depth - 1) : leaf(depth);

	NOT_A_TAIL_CALL();
	return result + sum;
}

static TRACED int tail(int value)
{
	return maybe(value + 1);
}

static int (*volatile hook)(int) = tail;

static TRACED int indirect_tail(int value)
{
	return hook(value);
}

static TRACED int into_library(int value)
{
	return library_outer(value);
}

static TRACED int into_libc(const char *text)
{
	return puts(text);
}

static TRACED __attribute__((cold)) void complain(void)
{
	sum = -sum;
}

static TRACED int choose(int which)
{
	switch (which) {
	case 0:
		return leaf(3) + 2;
	case 1:
		return sum;
	case 2:
		return spin(2);
	case 3:
		complain();
		return sum + 3;
	case 4:
		sum *= 3;
		break;
	case 5:
		sum ^= 9;
		break;
	default:
		break;
	}
	return 0;
}

static TRACED int unlikely_path(int value)
{
	if (value) {
		complain();
		complain();
	}
	return leaf(value) + value;
}

static TRACED int grows_stack(int size)
{
	volatile char *bytes = alloca((size_t)size * 100);

	bytes[0] = (char)leaf(size);
	return bytes[0];
}

static TRACED __attribute__((noreturn)) void quit(int status)
{
	printf("%d\n", sum);
	exit(status);
}

int main(void)
{
	spin(50 * one);
	maybe(one - 1);
	maybe(one);
	recurse(2 * one);
	indirect_tail(one);
	into_library(one);
	into_libc("shapes");
	for (int which = 0; which < 7 * one; which++)
		choose(which);
	unlikely_path(one);
	grows_stack(one);
	quit(7 * one);
}
