package liveprobe

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/causal/probed"
)

// MaxRunning is how many probes a roster runs at once.
const MaxRunning = 16

const maxRemembered = 64

// The errors of a roster, beside a probe's own.
var (
	ErrForbidden = errors.New("not allowed")
	ErrFull      = fmt.Errorf("%d live probes are attached already, which is the limit", MaxRunning)
)

// Entry is a probe on a roster.
type Entry struct {
	ID string
	*Probe
}

// Roster holds the live probes of one receiver. It is safe for concurrent use.
type Roster struct {
	calls *probed.Buffer
	allow func(pid int) error
	ended func(id string, r Result)

	// starting lets one probe at a time read its binaries, which takes much memory.
	starting sync.Mutex
	closed   bool
	waiting  sync.WaitGroup

	mu      sync.Mutex
	entries []Entry
}

// NewRoster takes what says why a process may not be probed, and what hears of each probe's end.
// The calls that are to become spans go to calls.
func NewRoster(calls *probed.Buffer, allow func(pid int) error, ended func(id string, r Result)) *Roster {
	return &Roster{calls: calls, allow: allow, ended: ended}
}

func (r *Roster) check(pid int) error {
	if r.closed {
		return fmt.Errorf("%w: the receiver is shutting down", ErrForbidden)
	} else if err := r.allow(pid); err != nil {
		return fmt.Errorf("%w: %w", ErrForbidden, err)
	}
	return nil
}

func (e Entry) running() bool {
	select {
	case <-e.Done():
		return false
	default:
		return true
	}
}

// Start attaches a probe.
func (r *Roster) Start(pid int, request Request) (Entry, error) {
	r.starting.Lock()
	defer r.starting.Unlock()
	if err := r.check(pid); err != nil {
		return Entry{}, err
	}
	if len(slices.DeleteFunc(r.Entries(), func(e Entry) bool { return !e.running() })) >= MaxRunning {
		return Entry{}, ErrFull
	}
	probe, err := start(pid, request, r.calls)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{rand.Text()[:12], probe}
	r.mu.Lock()
	if r.entries = append(r.entries, entry); len(r.entries) > maxRemembered {
		oldest := slices.IndexFunc(r.entries, func(e Entry) bool { return !e.running() })
		r.entries = slices.Delete(r.entries, oldest, oldest+1)
	}
	r.mu.Unlock()
	r.waiting.Go(func() {
		<-probe.Done()
		r.ended(entry.ID, probe.Result())
	})
	if err := r.check(pid); err != nil { // a StopAll may have passed meanwhile
		probe.Stop(err.Error())
		return Entry{}, err
	}
	return entry, nil
}

// List is the package's, for a process that may be probed.
func (r *Roster) List(pid int, pattern string) ([]string, error) {
	r.starting.Lock()
	defer r.starting.Unlock()
	if err := r.check(pid); err != nil {
		return nil, err
	}
	return List(pid, pattern)
}

// Entries lists the probes, the oldest first.
func (r *Roster) Entries() []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// Spent returns the CPU time that the probes have cost since the last call.
func (r *Roster) Spent() (sum time.Duration) {
	for _, e := range r.Entries() {
		sum += time.Duration(e.unreportedCost.Swap(0))
	}
	return sum
}

// Close detaches all, and takes no more.
func (r *Roster) Close() {
	r.starting.Lock()
	defer r.starting.Unlock()
	r.closed = true
	r.StopAll(errors.New("the receiver shut down"))
	r.waiting.Wait()
}

// StopAll detaches those that run.
func (r *Roster) StopAll(why error) {
	var stopping sync.WaitGroup
	for _, e := range r.Entries() {
		stopping.Go(func() { e.Stop(why.Error()) })
	}
	stopping.Wait()
}

// StopForbidden detaches those whose process may be probed no more.
func (r *Roster) StopForbidden() {
	var stopping sync.WaitGroup
	for _, e := range slices.DeleteFunc(r.Entries(), func(e Entry) bool { return !e.running() }) {
		if why := r.allow(e.pid); why != nil {
			stopping.Go(func() { e.Stop(why.Error()) })
		}
	}
	stopping.Wait()
}
