// Command sleepers starts a thousand goroutines, collects 300 times, and prints the runtime's counts.
package main

import (
	"os"
	"runtime"
)

var garbage []byte

func main() {
	for range 1000 {
		go func() { select {} }()
	}
	for range 300 {
		garbage = make([]byte, 1<<20)
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	println(stats.TotalAlloc, stats.NumGC, stats.PauseTotalNs, stats.PauseNs[(stats.NumGC+255)%256])
	_, _ = os.Stdin.Read(garbage)
}
