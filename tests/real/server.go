// An HTTP server on a Unix socket, whose one page is slow.
package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

func slowPage(writer http.ResponseWriter, _ *http.Request) {
	time.Sleep(50 * time.Millisecond)
	fmt.Fprintln(writer, "served")
}

func main() {
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		panic(err)
	}
	panic(http.Serve(listener, http.HandlerFunc(slowPage)))
}
