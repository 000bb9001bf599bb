// Package sampler takes the stacks of the probes' targets with the programs of bpf/profile. It sums
// them into profiles, and keeps the recent samples for the spans that will claim them.
//
// One goroutine does all the work. It reads files that a watched process chose, and such a read can
// hang, so nobody waits for the goroutine without a deadline.
package sampler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/profile"
)

// MaxFrequency bounds Options.Frequency.
const MaxFrequency = 5000

// Options say what is sampled, and how densely.
type Options struct {
	Kinds []profile.Kind
	// Frequency is the samples in a second on a CPU.
	Frequency int
	// StacksPerSecond roughly bounds the stacks that one CPU takes for each kind other than CPU.
	StacksPerSecond int
	// StackBytes is how much of a stack is copied, to be unwound.
	StackBytes int
	// MemoryBytes bounds the symbols, and the stacks that are kept.
	MemoryBytes int
	// Idle keeps the waits of threads that have no work.
	Idle bool
	// ForSpans keeps the recent samples, for Resolve.
	ForSpans bool
	// Report, if set, gets a profile at each Interval, sooner if memory is short, and at Close.
	// It must not block.
	Report   func(*profile.Profile)
	Interval time.Duration
	// Warn is told why stacks are missing, and Hint how they could be better. Any goroutine may
	// call them.
	Warn, Hint func(error)
}

func (o *Options) wants(k profile.Kind) bool { return slices.Contains(o.Kinds, k) }

// isDense reports whether this is a close look at one program, as by `underspan profile`, and not
// sampling that is always on.
func (o *Options) isDense() bool { return o.StacksPerSecond >= 100 }

// timeout is how long anybody waits for the sampler's goroutine. It allows for reading a large
// program's symbols, and stays below the ten seconds after which an SDK gives up an export.
func (o *Options) timeout() time.Duration {
	if o.isDense() {
		return 8 * time.Second
	}
	return 2 * time.Second
}

// amortizeOver is roughly the time over which Spent spreads the goroutine's CPU time. Symbols are
// read all at once, and then serve for long.
const amortizeOver = 30 * time.Second

// Sampler is a set of loaded programs. Its methods are safe for concurrent use, except Attach,
// Detach and Close.
type Sampler struct {
	options Options
	kernel  *kernel
	ring    *ringbuf.Reader
	done    chan struct{}
	spent   atomic.Int64
	// busy is when the goroutine began its round, in Unix nanoseconds, or 0 while it sleeps.
	busy atomic.Int64

	mu          sync.Mutex
	jobs        []func()
	closed      bool
	lastCharged time.Time

	// Only the goroutine uses the reader.
	reader
}

// Open loads the programs, and attaches none. The probes must outlast it.
func Open(probes *probe.Probes, options Options) (*Sampler, error) {
	k, err := load(probes, &options)
	if err != nil {
		return nil, err
	}
	s := &Sampler{options: options, kernel: k, done: make(chan struct{}), lastCharged: time.Now()}
	if s.ring, err = ringbuf.NewReader(k.Maps[programsMapSamples]); err != nil {
		return nil, errors.Join(err, k.close())
	}
	s.reader = newReader(&s.options, symbols.New(options.MemoryBytes/2, options.Warn, options.Hint), k.ensureProbed)
	go s.run()
	return s, nil
}

// Attach starts the sampling, or restarts it if the CPUs have changed. The probes' scheduler group
// must be attached, and stay so until Detach. A kind that cannot be sampled gives a warning. Attach
// fails only if no kind can.
func (s *Sampler) Attach() error { return s.kernel.attach() }

// Detach stops the sampling.
func (s *Sampler) Detach() error { return s.kernel.detach() }

// Spent returns the CPU time since the last call, in the kernel and out of it.
func (s *Sampler) Spent() time.Duration {
	s.mu.Lock()
	share := min(1, float64(time.Since(s.lastCharged))/float64(amortizeOver))
	s.lastCharged = time.Now()
	s.mu.Unlock()
	due := int64(share * float64(s.spent.Load()))
	s.spent.Add(-due)
	return time.Duration(due) + s.kernel.spent()
}

// Close makes the last report, and unloads the programs.
func (s *Sampler) Close() error {
	err := s.Detach()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	err = errors.Join(err, s.ring.Flush())
	select {
	case <-s.done:
		return errors.Join(err, s.ring.Close(), s.kernel.close())
	case <-time.After(4 * s.options.timeout()):
		return errors.Join(err, errors.New("the profiler is stuck in reading a program's files"))
	}
}

// do has the goroutine run a job after it has read all samples so far, and reports whether that was done in time.
func (s *Sampler) do(ctx context.Context, job func()) bool {
	if since := s.busy.Load(); ctx.Err() != nil || since != 0 && time.Since(time.Unix(0, since)) > s.options.timeout() {
		return false
	}
	done := make(chan struct{})
	s.mu.Lock()
	asked := !s.closed && s.ring.Flush() == nil
	if asked {
		s.jobs = append(s.jobs, func() { job(); close(done) })
	}
	s.mu.Unlock()
	if asked {
		select {
		case <-done:
			return true
		case <-ctx.Done():
		}
	}
	return false
}

func (s *Sampler) run() {
	defer close(s.done)
	defer s.stacks.Close()
	// Poll, because the programs wake the reader only when the buffer fills, and a process's files
	// must be opened before it exits.
	every := time.Second
	if s.options.isDense() {
		every = 25 * time.Millisecond
	}
	var r ringbuf.Record
	for last := false; !last; {
		s.busy.Store(0)
		s.mu.Lock()
		// Set no new deadline if work is pending: the last round may have used up the flush that
		// was to wake this one.
		if len(s.jobs) == 0 && !s.closed {
			s.ring.SetDeadline(time.Now().Add(every))
		}
		s.mu.Unlock()
		err := s.ring.ReadInto(&r)
		s.busy.Store(time.Now().UnixNano())
		s.mu.Lock()
		jobs := s.jobs
		s.jobs, last = nil, s.closed
		s.mu.Unlock()
		s.spent.Add(int64(cpubudget.CPUTime(func() {
			s.stacks.Tidy()
			if err == nil {
				s.take(r.RawSample)
			}
			s.drain(&r)
			for _, job := range jobs {
				job()
			}
			s.endRound(s.kernel.lost, last)
		})))
	}
}

// drain reads what the buffer holds now, and never waits.
func (s *Sampler) drain(r *ringbuf.Record) {
	const header = 8
	s.ring.SetDeadline(time.Unix(0, 1))
	for left := s.ring.AvailableBytes(); left > 0 && s.ring.AvailableBytes() > 0; {
		switch err := s.ring.ReadInto(r); {
		case err == nil:
			left -= header + len(r.RawSample)
			s.take(r.RawSample)
		case !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, ringbuf.ErrFlushed):
			s.options.Warn(fmt.Errorf("reading the samples: %w", err))
			return
		}
	}
}
