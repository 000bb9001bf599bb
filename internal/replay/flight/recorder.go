package flight

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/cilium/ebpf/ringbuf"
	"github.com/prometheus/procfs"
)

// Options say whom to record, and when to save.
type Options struct {
	// Host is the node's name.
	Host string
	// Each of the Targets that matches is a service, with its descendants.
	PIDs        []uint32
	Executables []string
	Targets     *Targets
	// Window and MaxBytes bound what is kept of each service.
	Window   time.Duration
	MaxBytes int
	// Linger is how long a save waits after a verdict, for late replies. Interval is the least time
	// between two saves of one service that verdicts cause.
	Linger, Interval time.Duration
	Rules            []Rule
	OmitPorts        []uint16
	OmitPatterns     []*regexp.Regexp
	// Files has globs of the files that a recording is to hold.
	Files []string
	// WhyPaused, if set, leaves the probes detached as [Recorder.Pause] does.
	WhyPaused string
	// Deliver takes each recording, and Warn what goes wrong, from any goroutine.
	Deliver func(*Saved) error
	Warn    func(error)
}

const (
	// MaxServices is the most services that are recorded at once.
	MaxServices = 16
	drainEvery  = 200 * time.Millisecond
	// A stream is forgotten this long after it has left the window, which is well after the
	// kernel would describe it again.
	forgetAfter = 10 * time.Second
)

// Recorder is safe for concurrent use.
type Recorder struct {
	Options
	probeClock
	kernel     *kernel
	segments   segments
	newTargets newTargets
	readerCost readerCost

	mu       sync.Mutex
	services map[uint32]*recordedService
	// refused has the processes that were not made services since the last maintain, so that they
	// are not checked again for every record.
	refused map[uint32]bool
	lost    uint64
	swept   time.Duration
	// pause is the latest.
	pause pause
	// drained is closed, and replaced, when the kernel's buffer has been emptied.
	drained chan struct{}
	closing bool

	reading, saving sync.WaitGroup
}

// recordedService is a service, with the state of its saves and of its processes.
type recordedService struct {
	*service
	pending   *pendingSave
	lastSaved time.Duration
	endedAt   time.Duration
	// survivor is a descendant that has outlived the service's first process.
	survivor uint32
}

// Start loads the probes, and records until Close.
func Start(options Options) (*Recorder, error) {
	r := &Recorder{Options: options, services: map[uint32]*recordedService{}, refused: map[uint32]bool{}, drained: make(chan struct{})}
	var err error
	if r.kernel, err = load(&r.Options); err != nil {
		return nil, err
	}
	r.probeClock, err = newProbeClock(r.kernel.now)
	if err != nil {
		return nil, errors.Join(err, r.kernel.close())
	}
	if r.Targets != nil {
		r.Targets.Probes.OnAdopt(r.newTargets.add)
	}
	if r.WhyPaused != "" {
		r.pause = pause{to: notYet, why: r.WhyPaused}
	}
	r.checkPIDs()
	r.adopt(r.now())
	r.reading.Go(r.read)
	r.reading.Go(func() { r.segments.read(r.kernel.segments, &r.readerCost) })
	return r, nil
}

// serviceOf returns nil for a process that is no target, and when there is no room for another.
func (r *Recorder) serviceOf(pid uint32, now time.Duration) *recordedService {
	if w := r.services[pid]; w != nil {
		return w
	} else if r.refused[pid] && r.newTargets.isEmpty() {
		return nil
	} else if !r.Targets.has(pid) {
		r.refused[pid] = true
		return nil
	} else if len(r.services) >= MaxServices && !r.makeRoom() {
		r.refused[pid] = true
		r.Warn(fmt.Errorf("some targets are not recorded: the most is %d at once", MaxServices))
		return nil
	}
	w := &recordedService{service: newService(pid, now), lastSaved: -r.Interval}
	var err error
	if w.program, err = readProgram(pid); err != nil {
		r.Warn(fmt.Errorf("process %d cannot be saved, as its command cannot be read: %w", pid, err))
	}
	r.services[pid] = w
	return w
}

// makeRoom drops a service that has ended or is a target no more, and reports whether there was any.
func (r *Recorder) makeRoom() bool {
	for pid, w := range r.services {
		if w.pending == nil && w.endedAt != 0 {
			r.drop(pid)
			return true
		}
	}
	r.dropFormerTargets()
	return len(r.services) < MaxServices
}

func (r *Recorder) drop(pid uint32) {
	if w := r.services[pid]; w != nil && w.program != nil {
		w.program.root.Close()
	}
	delete(r.services, pid)
	delete(r.refused, pid)
}

func (r *Recorder) read() {
	var sample ringbuf.Record
	r.kernel.ring.SetDeadline(time.Now().Add(drainEvery))
	r.readerCost.repeat(func() (more, idle bool) {
		err := r.kernel.ring.ReadInto(&sample)
		switch {
		case err == nil:
			r.take(sample.RawSample)
			return true, false
		case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, ringbuf.ErrFlushed):
			r.maintain()
			r.kernel.ring.SetDeadline(time.Now().Add(drainEvery))
			return true, true
		}
		return false, true
	})
}

func (r *Recorder) take(raw []byte) {
	n, ok := parseRecord(raw)
	if !ok {
		return
	}
	if n.kind == started {
		r.decide(n.service) // outside the lock, since it can be slow and verdicts wait for the lock
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.kind == started { // the pid is another program's now, or another process's
		r.drop(n.service)
	}
	if w := r.serviceOf(n.service, n.time); w != nil && n.kind == started {
		w.starting, w.sawStart = true, true
	} else if w != nil {
		w.take(&n)
		if w.bytes > r.MaxBytes {
			w.trim(0, r.MaxBytes)
		}
	}
}

// maintain trims the windows, sorts the segments into their streams, and drops ended services. It
// is called when every record so far has been taken.
func (r *Recorder) maintain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, lost := r.now(), r.lost
	clear(r.refused)
	if r.hasNewServices() && !r.pause.lasts() {
		r.adopt(now)
	}
	_ = r.kernel.Variables[programsVarLost].Get(&r.lost) // the variable is mapped, so this cannot fail
	segments, missed := r.segments.take()
	sweep := now-r.swept > time.Second
	for pid, w := range r.services {
		w.trim(now-r.Window, r.MaxBytes)
		if r.lost != lost {
			w.lossAt = now
		}
		if missed {
			w.segmentLossAt = now
		}
		for i := range segments {
			if c := w.streams[segments[i].stream]; c != nil {
				w.addSegment(c, &segments[i])
			}
		}
		if !sweep {
			continue
		}
		w.forget(w.windowStart - forgetAfter)
		r.swept = now
		if w.endedAt == 0 && !r.isAlive(w) {
			w.endedAt = now
		} else if w.endedAt != 0 && w.pending == nil && now-w.endedAt > r.Window && w.first == len(w.events) {
			r.drop(pid)
		}
	}
	close(r.drained)
	r.drained = make(chan struct{})
}

// isAlive reports whether any process of a service still runs. A service that puts itself in the
// background leaves only descendants.
func (r *Recorder) isAlive(w *recordedService) bool {
	if w.program != nil && w.program.isRunning(w.pid) || w.survivor != 0 && r.isMember(w.survivor, w.pid) {
		return true
	}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		w.survivor = uint32(p.PID)
		if w.survivor != w.pid && r.isMember(w.survivor, w.pid) {
			return true
		}
	}
	w.survivor = 0
	return false
}

func (r *Recorder) isMember(pid, service uint32) bool {
	found, ok := r.kernel.serviceOf(pid)
	return ok && found == service
}

// drain returns once every record that the kernel has written so far has been taken.
func (r *Recorder) drain() {
	for range 2 { // the first pass may have begun before the call
		r.mu.Lock()
		drained := r.drained
		r.mu.Unlock()
		if r.kernel.ring.Flush() != nil {
			return
		}
		select {
		case <-drained:
		case <-time.After(time.Second): // the buffer never runs dry
		}
	}
}

// Close saves what verdicts have asked for, and unloads the probes.
func (r *Recorder) Close() error {
	r.mu.Lock()
	r.closing = true
	for _, w := range r.services {
		if w.pending != nil && w.pending.timer.Stop() {
			w.pending.timer.Reset(0)
		}
	}
	r.mu.Unlock()
	r.saving.Wait()
	if r.Targets != nil {
		r.Targets.Probes.OnAdopt(nil)
	}
	err := errors.Join(r.kernel.ring.Close(), r.kernel.segments.Close())
	r.reading.Wait()
	for pid := range r.services {
		r.drop(pid)
	}
	return errors.Join(err, r.kernel.close())
}
