// An HTTP server on loopback that answers at once. It prints its address.
package main

import (
	"fmt"
	"net"
	"net/http"
)

func hello(writer http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(writer, "hello")
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, http.HandlerFunc(hello)))
}
