// Serves a folder on a port of its own, and fetches its listing from there.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, http.FileServer(http.Dir("/usr/include")))
	answer, err := http.Get("http://" + listener.Addr().String())
	if err != nil {
		panic(err)
	}
	size, _ := io.Copy(io.Discard, answer.Body)
	fmt.Println(size)
}
