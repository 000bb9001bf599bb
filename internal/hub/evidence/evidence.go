// Package evidence hands the raw events along a span's path from the causal
// processor to the evidence connectors of the same collector.
//
// Every exporter of a pipeline gets the same data, so the events cannot ride on the
// spans. They wait here until the span reaches a connector, which also means that
// the events of a trace that is sampled away never leave.
package evidence

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/model/profile"
)

// MaxPerSpan is the most events that one span has.
const MaxPerSpan = 256

// Key names a span.
type Key struct {
	Trace [16]byte
	Span  [8]byte
}

// File is the evidence of one span, or the strays of one chunk: the events that were
// picked apart from any span. It is never changed.
type File struct {
	Events []follow.Event
	// Samples are the span's own profile.
	Samples []profile.Sample
	// Omitted counts the events that there was no room for.
	Omitted int
	Host    string
	// WallOffset is Unix time less the events' time.
	WallOffset time.Duration
}

func (f *File) cost() int { return 1 + len(f.Events) + len(f.Samples) }

// Locker holds the files for one connector. It is safe for concurrent use.
type Locker struct {
	mu    sync.Mutex
	files *simplelru.LRU[Key, *File]
	room  int

	survey             follow.Survey
	strays             []*File
	strayRoom, omitted int
	arrived            chan struct{}
}

var (
	changing sync.Mutex
	lockers  atomic.Pointer[[]*Locker]
)

func open() []*Locker {
	if list := lockers.Load(); list != nil {
		return *list
	}
	return nil
}

// Open returns a locker for up to a number of events. The oldest files make room.
// It holds as many strays, of those that a survey picks.
func Open(events int, survey follow.Survey) *Locker {
	l := &Locker{room: events, survey: survey, strayRoom: events, arrived: make(chan struct{}, 1)}
	l.files, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, f *File) { l.room += f.cost() })
	changing.Lock()
	defer changing.Unlock()
	list := append(slices.Clone(open()), l)
	lockers.Store(&list)
	return l
}

// Close stops the deposits.
func (l *Locker) Close() {
	changing.Lock()
	defer changing.Unlock()
	list := slices.DeleteFunc(slices.Clone(open()), func(other *Locker) bool { return other == l })
	lockers.Store(&list)
}

// Wanted reports whether any locker is open.
func Wanted() bool { return len(open()) > 0 }

// Deposit puts a file in every open locker.
func Deposit(key Key, file *File) {
	for _, l := range open() {
		l.mu.Lock()
		l.files.Remove(key)
		l.files.Add(key, file)
		for l.room -= file.cost(); l.room < 0; {
			l.files.RemoveOldest()
		}
		l.mu.Unlock()
	}
}

// Take removes a span's file and returns it, or nil.
func (l *Locker) Take(key Key) *File {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, _ := l.files.Peek(key)
	l.files.Remove(key)
	return file
}
