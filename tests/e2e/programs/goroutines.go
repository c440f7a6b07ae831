// Goroutines that grow their stacks, move between threads and recover from a panic.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func tDescend(depth int) int {
	var pad [512]int
	pad[depth] = depth
	if depth == 1 {
		time.Sleep(300 * time.Millisecond)
		return 1
	}
	runtime.Gosched()
	return tDescend(depth-1) + pad[depth]
}

//go:noinline
func tPanic(really bool) {
	if really {
		panic("on purpose")
	}
}

//go:noinline
func attempt(really bool) {
	defer func() { _ = recover() }()
	tPanic(really)
}

func main() {
	var group sync.WaitGroup
	sums := make([]int, 8)
	for i := range sums {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			sums[i] = tDescend(20)
		}(i)
	}
	group.Wait()
	for _, really := range []bool{true, false} {
		attempt(really)
	}
	// The runtime gives each of these the record of one that has ended.
	for i := 0; i < 4; i++ {
		go tPanic(false)
		for runtime.NumGoroutine() > 1 {
			time.Sleep(time.Millisecond)
		}
	}
	fmt.Println(sums)
}
