package metrics

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/gostats"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	maxBinaries = 1024
	// Reading a binary is dear, so a collection reads only so many. Their counts come late, and whole.
	binariesAtOnce = 4
)

// image is a process between two execs.
type image struct {
	process
	binary probe.Binary
}

type heapCounts struct {
	allocated uint64
	cycles    uint32
	paused    time.Duration
	read      time.Time
}

func (m *Meter) measureGo(threads []probe.Thread, now record.Time) (err error) {
	seen, unread := map[record.PID]bool{}, binariesAtOnce
	for _, t := range threads {
		if !t.Go || t.GStatus == 0 || seen[t.PID] || now.Sub(t.Started) < time.Second {
			continue
		}
		seen[t.PID] = true
		var failed error
		layout, known := m.layouts.Get(t.Binary)
		if !known && unread > 0 {
			// One that cannot be opened costs nothing, and must not keep the others waiting for good.
			if layout, failed = m.locate(t); m.layouts.Contains(t.Binary) {
				unread--
			}
		}
		if layout != nil {
			failed = m.readGo(t, gostats.Process{Layout: layout, PID: int(t.PID), Code: t.Code, GStatus: t.GStatus})
		}
		if failed != nil && !hasLeft(t) {
			err = fmt.Errorf("the Go runtime of pid %d cannot be read: %w", t.PID, failed)
		}
	}
	// A census finds nobody while the probes pause, and what was read before must not count twice.
	for key, h := range m.heaps {
		if len(threads) > 0 && !seen[key.pid] && m.ledger.now.Sub(h.read) > forgetAfter {
			delete(m.heaps, key)
		}
	}
	return err
}

// hasLeft reports whether a process has ended since the census, or runs another program.
// Reading it can then fail in any way.
func hasLeft(t probe.Thread) bool {
	info, err := os.Stat(executableOf(t))
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || err == nil && uint64(info.Size()) != t.Binary.Size
}

func executableOf(t probe.Thread) string { return fmt.Sprintf("/proc/%d/exe", t.PID) }

func (m *Meter) locate(t probe.Thread) (*gostats.Layout, error) {
	file, err := os.Open(executableOf(t))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Another size shows that an exec has come between.
	if info, err := file.Stat(); err != nil || uint64(info.Size()) != t.Binary.Size {
		return nil, err
	}
	layout, err := gostats.Locate(file)
	m.layouts.Add(t.Binary, layout)
	return layout, err
}

func (m *Meter) readGo(t probe.Thread, p gostats.Process) error {
	// This comes first since it also proves that the memory is what we take it for.
	live, waiting, err := p.Goroutines()
	if err != nil {
		return err
	}
	heap, err := p.Heap()
	if err != nil {
		return err
	}
	a, l, key := m.accountOf(t.Owner), m.ledger, image{process{t.PID, t.Started}, t.Binary}
	l.measure(a, goroutines, labels{}, float64(live))
	l.measure(a, runnable, labels{}, float64(waiting))

	before, known := m.heaps[key]
	is := heapCounts{heap.Allocated, heap.Cycles, heap.Paused, l.now}
	// The past of a process that ran before it was watched is not this interval's.
	if !known && t.Watched.Sub(t.Started) > time.Second || is.allocated < before.allocated || is.cycles < before.cycles {
		before = is
	}
	m.heaps[key] = is
	l.add(a, allocated, labels{}, is.allocated-before.allocated)
	l.add(a, gcCycles, labels{}, uint64(is.cycles-before.cycles))
	unkept, paused := uint64(is.cycles-before.cycles), is.paused-before.paused
	for _, pause := range heap.Pauses(before.cycles) {
		l.observe(a, gcPause, labels{}, bucketOf(pause), 1, uint64(max(0, pause)))
		unkept, paused = unkept-1, paused-pause
	}
	if unkept > 0 && paused > 0 {
		l.observe(a, gcPause, labels{}, bucketOf(paused/time.Duration(unkept)), unkept, uint64(paused))
	}
	return nil
}
