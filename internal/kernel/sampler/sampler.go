// Package sampler takes the stacks of the probes' targets with the programs of bpf/profile. It
// sums them into profiles, and keeps the recent ones for the spans that will claim them.
//
// One goroutine does all the work. It reads files that a process chose, which can hang, so
// nobody waits for it without a deadline.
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

// MaxFrequency is the highest.
const MaxFrequency = 5000

// Options say what is sampled, and how densely.
type Options struct {
	Kinds []profile.Kind
	// Frequency is the samples in a second on a CPU.
	Frequency int
	// StacksPerSecond is about the most that a CPU takes for each of the other kinds.
	StacksPerSecond int
	// StackBytes is how much of a stack is copied, to be unwound.
	StackBytes int
	// MemoryBytes bounds the symbols, and the stacks that are kept.
	MemoryBytes int
	// Idle keeps the waits for work to come.
	Idle bool
	// ForSpans keeps the recent samples, for Resolve.
	ForSpans bool
	// Report, if set, gets a profile at each Interval, sooner if memory is short, and at Close.
	// It must not block.
	Report   func(*profile.Profile)
	Interval time.Duration
	// Warn hears why stacks are missing, and Hint how they could be better. Any goroutine may call them.
	Warn, Hint func(error)
}

func (o *Options) wants(k profile.Kind) bool { return slices.Contains(o.Kinds, k) }

// isDense tells a look into one program from sampling that is always on.
func (o *Options) isDense() bool { return o.StacksPerSecond >= 100 }

// patience is how long anybody waits for the goroutine. Reading a large program's symbols takes
// a part of it. An SDK gives up after ten seconds.
func (o *Options) patience() time.Duration {
	if o.isDense() {
		return 8 * time.Second
	}
	return 2 * time.Second
}

// Symbols are read all at once and then serve for long, so the goroutine's time is paid off over about this long.
const payOver = 30 * time.Second

// Sampler is a set of loaded programs. Its methods are safe for concurrent use, but for Attach, Detach and Close.
type Sampler struct {
	options Options
	kernel  *kernel
	ring    *ringbuf.Reader
	done    chan struct{}
	spent   atomic.Int64
	// busy is when the goroutine began its round, in Unix nanoseconds, or 0 while it sleeps.
	busy atomic.Int64

	mu     sync.Mutex
	jobs   []func()
	closed bool
	paid   time.Time

	// The rest is the goroutine's.
	reader
}

// Open loads the programs, and attaches none. The probes must outlast it.
func Open(probes *probe.Probes, options Options) (*Sampler, error) {
	k, err := load(probes, &options)
	if err != nil {
		return nil, err
	}
	s := &Sampler{options: options, kernel: k, done: make(chan struct{}), paid: time.Now()}
	if s.ring, err = ringbuf.NewReader(k.Maps[programsMapSamples]); err != nil {
		return nil, errors.Join(err, k.close())
	}
	s.reader = newReader(&s.options, symbols.New(options.MemoryBytes/2, options.Warn, options.Hint), k.meet)
	go s.run()
	return s, nil
}

// Attach starts the sampling, if it is stopped or the CPUs have changed. The probes' scheduler group must be attached,
// and stay so until Detach. A kind that cannot be sampled is warned of; it fails if none can.
func (s *Sampler) Attach() error { return s.kernel.attach() }

// Detach stops it.
func (s *Sampler) Detach() error { return s.kernel.detach() }

// Spent returns the CPU time since the last call, in the kernel and out of it.
func (s *Sampler) Spent() time.Duration {
	s.mu.Lock()
	share := min(1, float64(time.Since(s.paid))/float64(payOver))
	s.paid = time.Now()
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
	case <-time.After(4 * s.options.patience()):
		return errors.Join(err, errors.New("the profiler is stuck in reading a program's files"))
	}
}

// do has the goroutine run a job after it has read all samples so far, and reports whether that was done in time.
func (s *Sampler) do(ctx context.Context, job func()) bool {
	if since := s.busy.Load(); ctx.Err() != nil || since != 0 && time.Since(time.Unix(0, since)) > s.options.patience() {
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
	// A process must be met before it exits. The programs wake the reader only when the buffer fills.
	every := time.Second
	if s.options.isDense() {
		every = 25 * time.Millisecond
	}
	var r ringbuf.Record
	for last := false; !last; {
		s.busy.Store(0)
		s.mu.Lock()
		// The last round may have used up the flush that was to wake this one.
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
			if s.stacks.Tidy(); err == nil {
				s.take(r.RawSample)
			}
			s.drain(&r)
			for _, job := range jobs {
				job()
			}
			s.settle(s.kernel.lost, last)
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
