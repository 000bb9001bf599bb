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
	// binariesAtOnce bounds the binaries that one collection reads, which is costly. The counts of
	// the others come late, but complete.
	binariesAtOnce = 4
)

// image identifies a process between two execs.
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
			// A binary that cannot be opened is not counted: it costs nothing, and must not starve
			// the others.
			layout, failed = m.locate(t)
			if m.layouts.Contains(t.Binary) {
				unread--
			}
		}
		if layout != nil {
			failed = m.readGo(t, gostats.Process{Layout: layout, PID: int(t.PID), Code: t.Code, GStatus: t.GStatus})
		}
		if failed != nil && !isGone(t) {
			err = fmt.Errorf("the Go runtime of pid %d cannot be read: %w", t.PID, failed)
		}
	}
	// A census is empty while the probes are paused. Keep the counts then, or they would be added
	// again.
	for key, h := range m.heaps {
		if len(threads) > 0 && !seen[key.pid] && m.seriesTable.now.Sub(h.read) > forgetAfter {
			delete(m.heaps, key)
		}
	}
	return err
}

// isGone reports whether a process has ended since the census, or runs another program. Reading it
// can then fail in any way.
func isGone(t probe.Thread) bool {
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
	// A different size shows that the process has called exec since the census.
	if info, err := file.Stat(); err != nil || uint64(info.Size()) != t.Binary.Size {
		return nil, err
	}
	layout, err := gostats.Locate(file)
	m.layouts.Add(t.Binary, layout)
	return layout, err
}

func (m *Meter) readGo(t probe.Thread, p gostats.Process) error {
	// Goroutines is read first, since it also checks that the memory has the expected layout.
	live, waiting, err := p.Goroutines()
	if err != nil {
		return err
	}
	heap, err := p.Heap()
	if err != nil {
		return err
	}
	a, l, key := m.resourceOf(t.Owner), m.seriesTable, image{process{t.PID, t.Started}, t.Binary}
	l.measure(a, goroutines, labels{}, float64(live))
	l.measure(a, runnable, labels{}, float64(waiting))

	before, known := m.heaps[key]
	is := heapCounts{heap.Allocated, heap.Cycles, heap.Paused, l.now}
	// What a process did before it was watched does not belong to this interval.
	if !known && t.Watched.Sub(t.Started) > time.Second || is.allocated < before.allocated || is.cycles < before.cycles {
		before = is
	}
	m.heaps[key] = is
	l.add(a, allocated, labels{}, is.allocated-before.allocated)
	l.add(a, gcCycles, labels{}, uint64(is.cycles-before.cycles))
	overwritten, paused := uint64(is.cycles-before.cycles), is.paused-before.paused
	for _, pause := range heap.Pauses(before.cycles) {
		l.observe(a, gcPause, labels{}, bucketOf(pause), 1, uint64(max(0, pause)))
		overwritten, paused = overwritten-1, paused-pause
	}
	if overwritten > 0 && paused > 0 {
		l.observe(a, gcPause, labels{}, bucketOf(paused/time.Duration(overwritten)), overwritten, uint64(paused))
	}
	return nil
}
