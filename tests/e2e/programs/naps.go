// Sleeps in a goroutine again and again, until its input ends.
package main

import (
	"io"
	"os"
	"time"
)

//go:noinline
func tNap() {
	time.Sleep(10 * time.Millisecond)
}

func main() {
	go func() {
		for {
			tNap()
		}
	}()
	_, _ = io.ReadAll(os.Stdin)
}
