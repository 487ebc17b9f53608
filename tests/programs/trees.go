// Makes a known tree of calls in each of four goroutines, for test_call_trees.py. They take turns on the threads, their
// stacks move, and a panic leaves some calls.
package main

import (
	"runtime"
	"sync"
)

var inside, done sync.WaitGroup

//go:noinline
func t_down(n int) int {
	var room [256]int

	room[n] = n
	runtime.Gosched()
	if n == 0 {
		return room[0]
	}
	return t_down(n-1) + room[n]
}

//go:noinline
func t_panic(n int) {
	panic(n)
}

//go:noinline
func t_recover(n int) (caught int) {
	defer func() { caught = recover().(int) }()
	t_panic(n)
	return -1
}

//go:noinline
func t_work(n int) int {
	inside.Done()
	inside.Wait()
	return t_recover(n) + t_down(10*n)
}

func main() {
	inside.Add(4)
	done.Add(4)
	for n := 1; n <= 4; n++ {
		go func(n int) {
			t_work(n)
			done.Done()
		}(n)
	}
	done.Wait()
}
