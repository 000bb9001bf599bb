package probe

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

// ErrSelfTest is wrapped in an [Unavailable] when the probes load, but report something false.
var ErrSelfTest = errors.New("the self-test failed")

// selfTest has one of this process's threads sleep, and compares what a probe saw at the context
// switch with what the thread knows: its pid and tid, its syscall, and the time by the wall clock.
func (p *Probes) selfTest(types *btf.Cache) error {
	programs, err := p.load(types, probesProgArmSelfTest, probesProgOnSelfTest)
	if err != nil {
		return err
	}
	defer programs.Close()
	if err := programs.Variables[probesVarSleepSyscall].Set(int64(unix.SYS_NANOSLEEP)); err != nil {
		return err
	}
	l, err := link.AttachTracing(link.TracingOptions{Program: programs.Programs[probesProgOnSelfTest]})
	if err != nil {
		return fmt.Errorf("attaching to sched_switch: %w", err)
	}
	defer l.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Retry, since a signal, a page fault, a missed switch or a step of the clock can spoil one
	// try.
	for sleep := time.Millisecond; ; sleep *= 2 {
		if _, err := programs.Programs[probesProgArmSelfTest].Run(&ebpf.RunOptions{}); err != nil {
			return err
		}
		known := event{pid: os.Getpid(), tid: unix.Gettid(), from: time.Now()}
		// A raw call, so that Go's scheduler adds no sleep of its own.
		length := unix.NsecToTimespec(int64(sleep))
		_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
		known.to = time.Now()
		var seen probesSelfTestResult
		if err := programs.Variables[probesVarSelfTestResult].Get(&seen); err != nil {
			return err
		}
		_, offset := p.reader.readClocks()
		if wrong := known.compare(seen, offset); wrong == nil {
			return nil
		} else if sleep > 100*time.Millisecond {
			return wrong
		}
	}
}

// event is a sleep, as the thread that slept knows it.
type event struct {
	pid, tid int
	from, to time.Time
}

// clockSlack allows for the error in comparing two clocks.
const clockSlack = 100 * time.Microsecond

func (e event) compare(seen probesSelfTestResult, wallOffset time.Duration) *Unavailable {
	const report = "report it, with the output of `underspan doctor`"
	failed := func(fix, format string, args ...any) *Unavailable {
		return &Unavailable{ErrSelfTest.Error() + ": " + fmt.Sprintf(format, args...), fix, ErrSelfTest}
	}
	switch at := time.Unix(0, int64(record.Time(seen.Time).Add(wallOffset))); {
	case seen.Time == 0:
		return failed(report, "no probe saw a thread of ours go to sleep")
	case int(seen.Pid) != e.pid || int(seen.Tid) != e.tid:
		return failed("run it in the host's PID namespace, or at most 7 below that",
			"the probes take thread %d of process %d for thread %d of process %d", e.tid, e.pid, seen.Tid, seen.Pid)
	case seen.Nr != unix.SYS_NANOSLEEP:
		return failed(report, "the probes take syscall %d for %d", unix.SYS_NANOSLEEP, seen.Nr)
	case at.Before(e.from.Add(-clockSlack)) || at.After(e.to.Add(clockSlack)):
		return failed("check the clock source, and that nothing keeps setting the clock", "the probes' clock is off by %s", at.Sub(e.from).Abs())
	}
	return nil
}
