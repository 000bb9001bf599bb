package metrics

import (
	"cmp"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

var table = syscalls.For(runtime.GOARCH)

// The names of the label values of bpf/metrics, by number.
var (
	switchTypes  = []string{"voluntary", "involuntary"}
	faultTypes   = []string{"minor", "major"}
	lockTypes    = []string{"", "futex", "futex_mutex", "file", "kernel"}
	operations   = []string{"other", "read", "write", "sync"}
	directions   = []string{"read", "write"}
	reclaimTypes = []string{"direct", "cgroup", "compaction"}
	sharedTypes  = []string{"anonymous", "memfd", "file"}
	eventNames   = []string{"connected", "accepted", "failed", "closed"}
	stateNames   = []string{"", "established", "syn_sent", "syn_received", "fin_wait_1", "fin_wait_2", "time_wait", "closed", "close_wait", "last_ack", "listen", "closing"}
)

func word(words []string, n uint64) string {
	if n < uint64(len(words)) {
		return words[n]
	}
	return "other"
}

func text(name [16]byte) string {
	return strings.ToValidUTF8(unix.ByteSliceToString(name[:]), "\uFFFD")
}

// threadName replaces each number in a thread's name with #. The probes have already made every
// digit a 0.
func threadName(name [16]byte) string {
	s := text(name)
	for strings.Contains(s, "00") {
		s = strings.ReplaceAll(s, "00", "0")
	}
	return strings.ReplaceAll(s, "0", "#")
}

// addCell adds a cell to the metrics that are derived from its measure.
func (m *Meter) addCell(c probe.Cell) {
	a, l := m.resourceOf(c.Owner), m.seriesTable
	observe := func(in *metric, with labels) { l.observe(a, in, with, c.Bucket, c.Count, c.Sum) }
	switch c.Measure {
	case probe.RunDelay:
		observe(runDelay, labels{})
		l.add(a, switches, labels{word(switchTypes, c.Label)}, c.Count)
	case probe.LockWait:
		lock := word(lockTypes, c.Label&7)
		observe(lockWait, labels{lock})
		if c.Label>>3 != 0 {
			l.add(a, lockPairs, labels{lock, threadName(c.Caption[0]), threadName(c.Caption[1])}, c.Sum)
		}
	case probe.Call:
		nr := record.Syscall(c.Label)
		observe(callDuration, labels{table.Name(nr)})
		l.add(a, calls, labels{table.Name(nr)}, c.Count)
		if table.Class(nr) == syscalls.Sync {
			observe(syncDuration, labels{})
		}
	case probe.CallError:
		errno := unix.Errno(c.Label >> 16)
		l.add(a, callErrors, labels{table.Name(record.Syscall(c.Label)), cmp.Or(unix.ErrnoName(errno), strconv.Itoa(int(errno)))}, c.Count)
	case probe.SlowRead:
		observe(slowReads, labels{m.file(c.Label)})
	case probe.FileWait:
		l.add(a, fileWait, labels{word(operations, c.Label&3), m.file(c.Label)}, c.Sum)
	case probe.BlockQueue:
		observe(blockQueue, labels{text(c.Caption[0]), word(directions, c.Label&0xff)})
	case probe.BlockService:
		observe(blockService, labels{text(c.Caption[0]), word(directions, c.Label&0xff)})
	case probe.Reclaim:
		observe(reclaim, labels{word(reclaimTypes, c.Label)})
	case probe.UnixRTT:
		observe(unixRTT, labels{})
	case probe.TCPRTT:
		observe(tcpRTT, labels{})
	case probe.TCPWindow:
		observe(tcpWindow, labels{})
	case probe.LargeAllocation:
		observe(largeAllocation, labels{})
	case probe.Throttled:
		l.add(a, throttled, labels{}, c.Sum)
	case probe.Faults:
		l.add(a, faults, labels{word(faultTypes, c.Label)}, c.Sum)
	case probe.SharedMap:
		l.add(a, sharedMapped, labels{word(sharedTypes, c.Label)}, c.Sum)
	case probe.Reclaimed:
		l.add(a, reclaimed, labels{}, c.Sum)
	case probe.TCPResent:
		l.add(a, tcpResent, labels{}, c.Sum)
	case probe.TCPEvent:
		l.add(a, tcpEvents, labels{word(eventNames, c.Label)}, c.Sum)
	case probe.TCPState:
		l.measure(a, tcpStates, labels{word(stateNames, c.Label), "tcp"}, float64(c.Sum))
	case probe.TCPBacklog:
		l.measure(a, tcpBacklog, labels{}, float64(c.Sum))
	}
}

func (m *Meter) file(label uint64) string {
	path, known := m.files[label]
	if !known {
		path = m.source.File(label)
		m.files[label] = path
	}
	return path
}
