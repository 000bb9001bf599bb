// Package gobinary finds where a Go program's runtime keeps the state of its
// goroutines.
//
// It needs neither symbols, debug information nor a table of Go releases. The
// runtime allocates its g and m structures itself, so every binary carries their
// type descriptors, with each field's name and offset; and it prints wait reasons,
// so every binary carries their names.
package gobinary

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"go/version"
	"io"
	"strings"

	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/model/record"
)

// Layout holds the offsets of fields in the runtime's structures: g is a goroutine, m a thread, and p a
// scheduler's slot with its run queue. GSleepWhen is 0 before Go 1.23.
type Layout struct {
	GM, GGoid, GStatus, GReason, GSwitches, GSleepWhen, GSchedSP uint16
	MG0, MCurg, MProcid                                          uint16
	// These lead to the run queues. They are all 0 if a P is not laid out as expected.
	MP, PRunqHead, PRunq, PRunNext uint16
	// These lead to the channels that a goroutine waits on, and to their timers. They are all 0
	// before Go 1.23, or if a channel is not laid out as expected.
	GWaiting, SudogWaitLink, TimerWhen, TimerArg uint16
	// PTimers is where a P has the slice that is its heap of timers, and PLink its link to the next
	// idle P. They are 0 if MP or GWaiting is.
	PTimers, PLink uint16
	// CountsSyscalls is set if entering a syscall advances the field at GSwitches.
	CountsSyscalls bool
	// Parks gives the meaning of each value of the field at GReason.
	Parks [64]record.Park
}

// ErrNotGo is Inspect's answer for a program in another language.
var ErrNotGo = errors.New("not a Go program")

// Inspect reads a binary's layout. Any error but ErrNotGo means that it is a Go
// program whose goroutines cannot be followed.
func Inspect(r io.ReaderAt) (layout Layout, err error) {
	// Any process can present a file, and debug/buildinfo and the readers of segments are
	// not hardened against hostile files.
	defer func() {
		if p := recover(); p != nil {
			layout, err = Layout{}, fmt.Errorf("malformed binary: %v", p)
		}
	}()
	file, err := elffile.Open(r)
	if err != nil {
		return Layout{}, ErrNotGo
	}
	info, err := buildinfo.Read(file)
	if err != nil {
		return Layout{}, ErrNotGo
	}
	release, _, _ := strings.Cut(info.GoVersion, " ")
	if layout, err = read(newImage(file)); err != nil {
		return Layout{}, fmt.Errorf("%s: %w", release, err)
	}
	layout.CountsSyscalls = version.IsValid(release) && version.Compare(release, "go1.26rc1") < 0
	return layout, nil
}

// fetchBytes is how many bytes of a g or an m the probes fetch in one read.
const fetchBytes = 64

// channelFields are the offsets in runtime.hchan that struct go_channel of bpf/state.h assumes.
var channelFields = map[string]uint16{
	"qcount": 0, "dataqsiz": 8, "elemsize": 24, "closed": 28, "timer": 32, "recvx": 56, "recvq": 64, "sendq": 80,
}

func hasFields(fields, wanted map[string]uint16) bool {
	for name, offset := range wanted {
		if at, ok := fields[name]; !ok || at != offset {
			return false
		}
	}
	return true
}

func read(img *image) (Layout, error) {
	g, err := img.fieldsOf("atomicstatus", "goid", "m", "waitreason", "trackingSeq", "sched")
	if err != nil {
		return Layout{}, fmt.Errorf("runtime.g: %w", err)
	}
	m, err := img.fieldsOf("curg", "g0", "procid")
	if err != nil {
		return Layout{}, fmt.Errorf("runtime.m: %w", err)
	}
	if status := g["atomicstatus"]; g["goid"] != status+8 || g["schedlink"] != status+16 ||
		g["waitreason"]-status >= fetchBytes || g["trackingSeq"]-status >= fetchBytes {
		return Layout{}, errors.New("runtime.g is not laid out as the probes expect")
	}
	layout := Layout{
		GM: g["m"], GGoid: g["goid"], GStatus: g["atomicstatus"],
		GReason: g["waitreason"], GSwitches: g["trackingSeq"], GSleepWhen: g["sleepWhen"],
		GSchedSP: g["sched"], // sp is the first field of sched
		MG0:      m["g0"], MCurg: m["curg"], MProcid: m["procid"],
	}
	p, err := img.fieldsOf("runqhead", "runq", "runnext")
	if err == nil && p["runqtail"] == p["runqhead"]+4 &&
		p["runnext"] == p["runq"]+8*256 && p["gFree"] == p["runnext"]+8 && m["p"]-m["curg"] < fetchBytes {
		layout.MP = m["p"]
		layout.PRunqHead, layout.PRunq, layout.PRunNext = p["runqhead"], p["runq"], p["runnext"]
	}
	if channel, _ := img.fieldsOf("dataqsiz", "recvq"); hasFields(channel, channelFields) {
		waiter, waiterErr := img.fieldsOf("waitlink", "c", "g", "isSelect")
		timer, timerErr := img.fieldsOf("isChan", "when", "arg")
		if waiterErr == nil && timerErr == nil && waiter["g"] == 0 && waiter["c"] == waiter["waitlink"]+16 {
			layout.GWaiting, layout.SudogWaitLink = g["waiting"], waiter["waitlink"]
			layout.TimerWhen, layout.TimerArg = timer["when"], timer["arg"]
		}
	}
	if layout.GWaiting != 0 && layout.MP != 0 && p["timers"] != 0 && p["link"] != 0 {
		if timers, err := img.fieldsOf("minWhenHeap", "heap"); err == nil {
			layout.PTimers, layout.PLink = p["timers"]+timers["heap"], p["link"]
		}
	}
	reasons, err := img.waitReasons(len(layout.Parks))
	if err != nil {
		return Layout{}, err
	}
	for i, reason := range reasons {
		layout.Parks[i] = parkOf(reason)
	}
	return layout, nil
}

func parkOf(reason string) record.Park {
	switch {
	case reason == "IO wait":
		return record.ParkNetwork
	case reason == "sleep":
		return record.ParkSleep
	case reason == "semacquire", strings.HasPrefix(reason, "sync."):
		return record.ParkLock
	case strings.HasPrefix(reason, "chan "), strings.HasPrefix(reason, "select"):
		return record.ParkChannel
	case reason == "preempted":
		return record.ParkRunnable
	case strings.HasPrefix(reason, "GC assist"), strings.HasPrefix(reason, "garbage collection"),
		reason == "wait for GC cycle", reason == "GC worker (active)", reason == "GC mark termination":
		return record.ParkGC
	}
	return record.ParkUnknown
}
