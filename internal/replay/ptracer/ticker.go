package ptracer

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tickSignal is a real-time signal, which Go's handler passes over.
const tickSignal = unix.Signal(60)

// Ticker interrupts the calling thread's Next at intervals, until stop is called.
// No call waits for a tracee with a timeout, and waiting on another thread would
// double the cost of every stop.
func Ticker(interval time.Duration) (stop func()) {
	changeHandler(tickSignal, 0, restartCalls)
	pid, tid, ticker, done := unix.Getpid(), unix.Gettid(), time.NewTicker(interval), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = unix.Tgkill(pid, tid, tickSignal)
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// Flags of a signal's handler.
const (
	noChildStops = 0x1
	restartCalls = 0x10000000
)

// changeHandler changes the flags of the handler that Go has installed for a signal.
func changeHandler(signal unix.Signal, set, unset uint64) {
	var action struct{ handler, flags, restorer, mask uint64 }
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags = action.flags&^unset | set
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
}
