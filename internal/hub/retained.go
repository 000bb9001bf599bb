package hub

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/model/cause"
)

// Retained is the part of a hub that outlasts a reload.
type Retained struct {
	// Counters are for the API. The Collector's own metrics have the same counts, but an extension
	// cannot read them, and they may be switched off.
	Counters Counters
	// Switches hold what operators have set, so that a reload does not undo the kill switch.
	Switches Switches
}

// handover holds the Retained state of a collector that has stopped, until the next one starts.
//
// It has to be a package variable. A reload builds the factories, the host and every component anew, and a
// stock main function offers nothing that lasts longer. No running collector refers to the state while it is
// here, so two that run side by side share nothing.
var handover atomic.Pointer[Retained]

func newRetained() *Retained {
	return &Retained{Counters: Counters{counts: Counts{Since: time.Now(), Joins: cause.Tally{}}}}
}

// Counts are sums over every receiver and processor, since the collector's first start.
type Counts struct {
	Since time.Time
	// Records were read from the kernel, and Lost found no room in its buffer. Unwatched counts the
	// threads of targets that the kernel had no room to watch.
	Records, Lost, Unwatched uint64
	Joins                    cause.Tally
}

// Counters sums Counts.
type Counters struct {
	mu     sync.Mutex
	counts Counts
}

// AddDrain counts one drain of the kernel's buffer.
func (c *Counters) AddDrain(records, lost, unwatched uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Records += records
	c.counts.Lost += lost
	c.counts.Unwatched += unwatched
}

// AddJoins counts one batch of spans.
func (c *Counters) AddJoins(batch cause.Tally) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for outcome, n := range batch {
		c.counts.Joins[outcome] += n
	}
}

// Read returns a copy of the sums.
func (c *Counters) Read() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	copied := c.counts
	copied.Joins = maps.Clone(c.counts.Joins)
	return copied
}

// Switches holds each receiver's settings, by group of probes.
type Switches struct {
	mu         sync.Mutex
	byReceiver map[string]map[string]control.Setting
}

// Of returns a copy of the settings of the receiver with a component id.
func (s *Switches) Of(receiver string) map[string]control.Setting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byReceiver[receiver])
}

// Set records a setting. It is for the receiver to act on it.
func (s *Switches) Set(receiver, group string, to control.Setting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byReceiver == nil {
		s.byReceiver = map[string]map[string]control.Setting{}
	}
	if s.byReceiver[receiver] == nil {
		s.byReceiver[receiver] = map[string]control.Setting{}
	}
	s.byReceiver[receiver][group] = to
}
