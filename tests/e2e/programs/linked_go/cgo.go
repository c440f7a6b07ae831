// C thread-locals move the runtime's own, and a shared library needs a way in.
package main

/*
static __thread volatile long counters[4];
static long count(void) { return ++counters[1]; }
*/
import "C"

var counted = C.count()

//export GoMain
func GoMain() { main() }
