package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/app/launch"
	"github.com/underspan/underspan/internal/host/addrspace"
	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/terminal"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// typedProfile is a profile with its sample type, unit and title.
type typedProfile struct {
	*profile.Profile
	measure, unit, title string
}

// comparesWith fails if the base profile m is in another unit. m may be nil.
func (m *typedProfile) comparesWith(unit string) error {
	if m != nil && m.unit != unit {
		return fmt.Errorf("the base is in %.40q, and the profile in %.40q", m.unit, unit)
	}
	return nil
}

func (r *profileRequest) readFile(path string) (*typedProfile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := &typedProfile{title: path}
	if m.Profile, m.measure, m.unit, err = profile.Read(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if m.unit == "" { // folded stacks have no unit, so take it from --type
		m.measure, m.unit = r.kind.Type()
		for i := 0; i < len(m.Samples) && !r.kind.IsTime(); i++ {
			m.Samples[i].Value /= 1000
		}
	}
	return m, nil
}

func (r *profileRequest) readStore(trace, span string) (*typedProfile, error) {
	s, err := openStore(r.store, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var id pcommon.TraceID
	if trace != "" {
		if id, err = rows.ParseTraceID(trace); err != nil {
			return nil, err
		}
	}
	id, t, err := readTrace(r.Context(), s, id, store.Spans|store.Events)
	if err != nil {
		return nil, err
	} else if t.Truncated {
		r.PrintErrf("Warning: only the first %d spans and events of the trace are read\n", store.MaxRows)
	}
	m := &typedProfile{measure: "wall", unit: "nanoseconds", title: "trace " + id.String()}
	if span != "" {
		digits := strings.TrimLeft(strings.ToLower(strings.TrimSpace(span)), "0")
		i := slices.IndexFunc(t.Spans, func(s *pb.Span) bool { return strings.TrimLeft(s.SpanId, "0") == digits })
		if i < 0 {
			return nil, fmt.Errorf("the stored trace %s has no span %.40q", id, span)
		}
		t.Spans, m.title = t.Spans[i:i+1], fmt.Sprintf("%s, span %s", t.Spans[i].Name, t.Spans[i].SpanId)
	}
	m.Profile = profile.FromTrace(t.Spans, t.Events)
	if r.kindName != "" {
		m.measure, _ = r.kind.Type()
		m.Samples = slices.DeleteFunc(m.Samples, func(s profile.Sample) bool { return s.Kind != r.kind })
	}
	if len(m.Samples) == 0 {
		return nil, fmt.Errorf("%s has no such samples: a span gets them if it is slow and surely joined, the receiver's 'profiles' are on, "+
			"and a stack was taken while it ran", terminal.Plain(m.title))
	}
	return m, nil
}

func (r *profileRequest) sample(command []string) (m *typedProfile, err error) {
	m = &typedProfile{}
	m.measure, m.unit = r.kind.Type()
	var said sync.Map
	note := func(err error) {
		if _, again := said.LoadOrStore(err.Error(), true); !again {
			r.PrintErrln("Warning:", terminal.Plain(err.Error()))
		}
	}
	options := sampler.Options{
		Kinds: []profile.Kind{r.kind}, Frequency: r.frequency, StacksPerSecond: 1000, StackBytes: 64 << 10, MemoryBytes: 1 << 30, Idle: r.idle, Warn: note, Hint: note,
	}
	if len(command) > 0 {
		m.title = fmt.Sprintf("%s: %s", r.kind, command[0])
		m.Profile, err = r.sampleCommand(command, options)
	} else {
		m.title = fmt.Sprintf("%s: pid %d", r.kind, r.pid)
		m.Profile, err = r.sampleProcess(options)
	}
	if err != nil {
		return nil, err
	}
	var count int64
	for _, s := range m.Samples {
		count += s.Count
	}
	r.PrintErrf("%d samples in %s", count, m.Duration.Round(time.Millisecond))
	if m.Lost+m.Unsure > 0 {
		r.PrintErrf("; left out: %d for want of room, and %d waits whose end was not seen", m.Lost, m.Unsure)
	}
	if count == 0 && r.kind == profile.OffCPU {
		r.PrintErr(": a wait counts once it has begun and ended; see --idle, and `underspan top` for one that goes on")
	}
	r.PrintErrln()
	return m, nil
}

func (r *profileRequest) sampleCommand(command []string, options sampler.Options) (*profile.Profile, error) {
	program := exec.Command(command[0], command[1:]...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	if r.perfMaps {
		program.Env = symbols.WithPerfMaps(os.Environ())
	}
	var failed error
	// The probes watch a process's descendants but never their own process, so this pid selects
	// only the command.
	p, err := sampler.During(uint32(os.Getpid()), program.Path, options, func() { r.status, failed = launch.Supervise(program) })
	return p, errors.Join(err, failed)
}

func (r *profileRequest) sampleProcess(options sampler.Options) (*profile.Profile, error) {
	process, err := addrspace.Open(r.pid)
	if err != nil {
		return nil, err
	}
	defer process.Close()
	interrupted, stop := signal.NotifyContext(r.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return sampler.During(uint32(r.pid), fmt.Sprintf("/proc/%d/exe", r.pid), options, func() {
		r.PrintErrf("Sampling pid %d for %s\n", r.pid, r.duration)
		ctx, cancel := context.WithTimeout(interrupted, r.duration)
		defer cancel()
		for ctx.Err() == nil && !process.Exited() {
			select {
			case <-ctx.Done():
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
}
