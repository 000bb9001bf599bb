package metrics

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"
)

// This binary is also the Go program of two scenes.
func TestMain(m *testing.M) {
	scenes := map[string]func(){"heap": allocate, "spinners": spin}
	scene := scenes[os.Args[len(os.Args)-1]]
	if scene == nil {
		m.Run()
		return
	}
	time.Sleep(time.Second) // a younger process is not read
	sayAndWait("ready")
	scene()
	sayAndWait("done")
}

func sayAndWait(word string) {
	fmt.Println(word)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

var garbage []byte

func allocate() {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	end := make(chan struct{})
	for i := range 9000 {
		go func() {
			if i%3 == 0 {
				<-end
			} else {
				select {}
			}
		}()
	}
	close(end)
	for i := range 100_000 {
		garbage = make([]byte, 16<<(i%12))
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	fmt.Println("allocated", after.TotalAlloc-before.TotalAlloc)
	fmt.Println("cycles", after.NumGC-before.NumGC)
	fmt.Println("paused", float64(after.PauseTotalNs-before.PauseTotalNs)/1e9)
	fmt.Println("goroutines", runtime.NumGoroutine())
}

func spin() {
	runtime.GOMAXPROCS(1)
	for range 61 {
		go func() {
			for {
				runtime.Gosched()
			}
		}()
	}
}

func self(s *stage) string {
	path, err := os.Executable()
	if err != nil {
		s.Fatal(err)
	}
	return path
}

func heap(s *stage) {
	s.start(self(s), "heap")
	s.play()
	s.expect(s.truth["allocated"], sum, "go.memory.allocated")
	s.expect(s.truth["cycles"], sum, "go.memory.gc.cycles")
	s.expect(s.truth["cycles"], count, "go.memory.gc.pause.duration")
	s.expect(s.truth["paused"], sum, "go.memory.gc.pause.duration")
	s.expect(s.truth["goroutines"], level, "go.goroutine.count")
}

func spinners(s *stage) {
	s.start(self(s), "spinners")
	s.play()
	s.expect(60, level, "kernel.goroutine.runnable")
}
