// "grows N" calls timed() N times, in new goroutines whose stacks grow and which change threads. Some calls panic.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

var calls, returns int64

//go:noinline
func timed(number int64, depth int64) int64 {
	var room [100]int64
	room[depth%100] = number
	if depth > 0 {
		call(depth - 1)
	} else if number%7 == 0 {
		panic("thrown")
	} else {
		runtime.Gosched()
	}
	return room[depth%100]
}

func call(depth int64) {
	if depth == 3 {
		defer func() { recover() }()
	}
	timed(atomic.AddInt64(&calls, 1), depth)
	atomic.AddInt64(&returns, 1)
}

func main() {
	wanted, _ := strconv.ParseInt(os.Args[1], 10, 64)
	for atomic.LoadInt64(&calls) < wanted {
		var group sync.WaitGroup
		for i := 0; i < 8; i++ {
			group.Add(1)
			go func() { call(24); group.Done() }()
		}
		group.Wait()
	}
	fmt.Fprintf(os.Stderr, "%d calls, %d returns\n", calls, returns)
}
