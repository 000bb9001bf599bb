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

// MaxRunning is how many probes a Manager runs at once.
const MaxRunning = 16

const maxRemembered = 64

// The errors of a Manager, beside those of starting a probe.
var (
	ErrForbidden = errors.New("not allowed")
	ErrFull      = fmt.Errorf("%d live probes are attached already, which is the limit", MaxRunning)
)

// Entry is a probe with the id that its Manager gave it.
type Entry struct {
	ID string
	*Probe
}

// Manager runs the live probes of one receiver, and remembers the latest that ended. It is safe for
// concurrent use.
type Manager struct {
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

// NewManager returns a Manager with no probes. The calls that are to become spans go to calls.
// allow returns the reason if a process may not be probed, and ended is called as each probe ends.
func NewManager(calls *probed.Buffer, allow func(pid int) error, ended func(id string, r Result)) *Manager {
	return &Manager{calls: calls, allow: allow, ended: ended}
}

func (m *Manager) check(pid int) error {
	if m.closed {
		return fmt.Errorf("%w: the receiver is shutting down", ErrForbidden)
	} else if err := m.allow(pid); err != nil {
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
func (m *Manager) Start(pid int, request Request) (Entry, error) {
	m.starting.Lock()
	defer m.starting.Unlock()
	if err := m.check(pid); err != nil {
		return Entry{}, err
	}
	if len(slices.DeleteFunc(m.Entries(), func(e Entry) bool { return !e.running() })) >= MaxRunning {
		return Entry{}, ErrFull
	}
	probe, err := start(pid, request, m.calls)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{rand.Text()[:12], probe}
	m.mu.Lock()
	m.entries = append(m.entries, entry)
	if len(m.entries) > maxRemembered {
		oldest := slices.IndexFunc(m.entries, func(e Entry) bool { return !e.running() })
		m.entries = slices.Delete(m.entries, oldest, oldest+1)
	}
	m.mu.Unlock()
	m.waiting.Go(func() {
		<-probe.Done()
		m.ended(entry.ID, probe.Result())
	})
	if err := m.check(pid); err != nil { // a StopAll may have passed meanwhile
		probe.Stop(err.Error())
		return Entry{}, err
	}
	return entry, nil
}

// List calls the package's [List], if the process may be probed.
func (m *Manager) List(pid int, pattern string) ([]string, error) {
	m.starting.Lock()
	defer m.starting.Unlock()
	if err := m.check(pid); err != nil {
		return nil, err
	}
	return List(pid, pattern)
}

// Entries lists the probes, the oldest first.
func (m *Manager) Entries() []Entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.entries)
}

// Spent returns the CPU time that the probes have cost since the last call.
func (m *Manager) Spent() (sum time.Duration) {
	for _, e := range m.Entries() {
		sum += time.Duration(e.unreportedCost.Swap(0))
	}
	return sum
}

// Close detaches every probe, and refuses new ones.
func (m *Manager) Close() {
	m.starting.Lock()
	defer m.starting.Unlock()
	m.closed = true
	m.StopAll(errors.New("the receiver shut down"))
	m.waiting.Wait()
}

// StopAll detaches every running probe.
func (m *Manager) StopAll(why error) {
	var stopping sync.WaitGroup
	for _, e := range m.Entries() {
		stopping.Go(func() { e.Stop(why.Error()) })
	}
	stopping.Wait()
}

// StopForbidden detaches the probes whose process may no longer be probed.
func (m *Manager) StopForbidden() {
	var stopping sync.WaitGroup
	for _, e := range slices.DeleteFunc(m.Entries(), func(e Entry) bool { return !e.running() }) {
		if why := m.allow(e.pid); why != nil {
			stopping.Go(func() { e.Stop(why.Error()) })
		}
	}
	stopping.Wait()
}
