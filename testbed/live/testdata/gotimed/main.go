// Gotimed waits for the file that its last argument names, and then prints how long each
// call of work took, as seen from inside and from outside.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func deepen(depth int) byte {
	var frame [1024]byte
	frame[depth] = 1
	if depth > 0 {
		frame[0] = deepen(depth - 1)
	}
	return frame[depth/2]
}

// Its frame is too large for a new goroutine's stack, so the stack moves in its prologue,
// and again below it. It then sleeps, and may wake on another thread.
//
//go:noinline
func work(name string, n int) time.Duration {
	start := time.Now()
	var frame [16 << 10]byte
	frame[n+len(name)] = deepen(100)
	if n < 0 {
		panic("as planned")
	}
	time.Sleep(10*time.Millisecond + time.Duration(frame[n]))
	return time.Since(start)
}

func main() {
	fmt.Println("ready")
	for _, err := os.Stat(os.Args[2]); err != nil; _, err = os.Stat(os.Args[2]) {
		time.Sleep(2 * time.Millisecond)
	}
	for round := range 10 {
		var calls sync.WaitGroup
		for range 5 {
			calls.Go(func() {
				start := time.Now()
				inside := work("ann", round)
				outside := time.Since(start)
				fmt.Println("call", int64(inside), int64(outside))
			})
		}
		calls.Go(func() {
			defer func() { _ = recover() }()
			work("bob", -1)
		})
		runtime.GC()
		calls.Wait()
	}
}
