// Six goroutines that each grow their stack and then sleep. Each prints how long it took.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var locals [256]int
	if depth == 0 {
		return 0
	}
	locals[depth%256] = depth
	return descend(depth-1) + locals[depth%256]
}

//go:noinline
func handle() int {
	sum := descend(20)
	time.Sleep(200 * time.Millisecond)
	return sum
}

func main() {
	var group sync.WaitGroup
	took := make([]int64, 6)
	for i := range took {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			began := time.Now()
			handle()
			took[i] = time.Since(began).Nanoseconds()
		}(i)
	}
	group.Wait()
	for _, each := range took {
		fmt.Println(each)
	}
}
