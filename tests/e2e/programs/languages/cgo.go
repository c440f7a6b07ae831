package main

/*
#include <unistd.h>

static void __attribute__((noinline)) wait_in_c(void)
{
	usleep(70000);
	__asm__ volatile("");
}
*/
import "C"

func callC() {
	C.wait_in_c() // calling
}

func init() {
	handle("/c", callC)
}
