// An HTTP server with one way of being slow for each path.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"runtime/trace"
	"sync"
	"time"
)

var (
	index    sync.Mutex
	jobs     = make(chan chan int)
	checksum uint64
	heap     [][]*int
)

func mixBits(state uint64) uint64 {
	return (state ^ state>>7) * 0x9e3779b97f4a7c15 // mixing
}

func renderReport(length time.Duration) {
	for start := time.Now(); time.Since(start) < length; {
		state := checksum
		for i := 0; i < 200000; i++ {
			state = mixBits(state + 1) // rendering
		}
		checksum = state
	}
}

func rebuildIndex() {
	index.Lock()
	time.Sleep(120 * time.Millisecond) // rebuilding
	index.Unlock()                     // releasing
}

func lookUp() {
	index.Lock() // locking
	checksum++
	index.Unlock()
}

func serveJobs() {
	for answer := range jobs {
		time.Sleep(50 * time.Millisecond)
		answer <- 1
	}
}

func askWorker() {
	answer := make(chan int)
	jobs <- answer
	<-answer // asking
}

func askBackend(address string) {
	response, err := http.Get("http://" + address + "/nap")
	if err == nil {
		response.Body.Close()
	}
}

func collect() {
	for len(heap) < 2000 {
		row := make([]*int, 2000)
		for i := range row {
			row[i] = new(int)
		}
		heap = append(heap, row)
	}
	runtime.GC() // collecting
}

// A dump of all stacks stops the world for as long as it takes.
func dumpStacks() {
	for runtime.NumGoroutine() < 50000 {
		go func() { select {} }()
	}
	runtime.Stack(make([]byte, 1<<20), true)
}

func handle(path string, work func()) {
	http.HandleFunc(path, func(out http.ResponseWriter, _ *http.Request) {
		work()
		fmt.Fprintln(out, "done")
	})
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	handle("/fast", func() {})
	handle("/slow", func() { renderReport(80 * time.Millisecond) })
	handle("/nap", func() { time.Sleep(60 * time.Millisecond) })
	handle("/rebuild", rebuildIndex)
	handle("/lookup", lookUp)
	handle("/job", askWorker)
	handle("/proxy", func() { askBackend(listener.Addr().String()) })
	handle("/collect", collect)
	handle("/hang", func() { select {} })
	handle("/dump", dumpStacks)
	handle("/start-trace", func() { trace.Start(io.Discard) })
	handle("/stop-trace", trace.Stop)
	go serveJobs()
	fmt.Println("port", listener.Addr().(*net.TCPAddr).Port, "ready")
	panic(http.Serve(listener, nil))
}
