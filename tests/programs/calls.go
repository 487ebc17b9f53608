// Calls getpgid once, from a goroutine.
package main

import "syscall"

//go:noinline
func inner() {
	syscall.Getpgid(0)
}

//go:noinline
func outer() {
	inner()
}

func main() {
	done := make(chan bool)
	go func() {
		outer()
		done <- true
	}()
	<-done
}
