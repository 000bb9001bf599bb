package timeline

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// Limits bound what a timeline keeps. To hold it to Bytes, the oldest records of the largest processes are coarsened.
type Limits struct {
	Age   time.Duration
	Bytes int
}

// Timeline is the recent past of one source.
type Timeline struct {
	Source   Source
	Syscalls syscalls.Table

	limits    Limits
	blocks    []block
	unusedIDs []blockID
	spare     [][]byte // the memory of emptied blocks
	// bytes is the sum over all processes, and nameBytes the memory of names.
	bytes, nameBytes int
	coarsener        coarsener
	// late has the current chunk's entries that belong far back in their indexes.
	late map[*index]index

	sequence                            uint64
	began, oldest, watermark, forgotten record.Time
	phases                              []phase
	ended                               bool
	missed                              [][2]uint64 // the latest ranges of sequence numbers that did not come
	gaps                                []Interval
	clock                               clock

	all []*Process
	// node holds the records and the sockets that belong to no process.
	node      *Process
	processes map[record.PID][]*Process // in order of start
	byOwnPID  map[uint32][]*Process
	threads   map[record.TID]*Thread // the latest with each id
	recent    [recentThreads]*Thread // a cache of threads, by the low bits of their ids
	names     map[record.Object]name
	sockets   map[record.Object]*Socket
	byAddress map[netip.AddrPort][]*Socket
	byRemote  map[netip.AddrPort][]*Socket
	byPath    map[string][]*Socket
	devices   map[string]*index // their block requests
}

const recentThreads = 1024

type name struct {
	path string
	seen record.Time
}

func (n name) cost() int { return nameCost + len(n.path) }

// New returns an empty timeline.
func New(source Source, limits Limits) *Timeline {
	t := &Timeline{
		late:      map[*index]index{},
		Source:    source,
		Syscalls:  syscalls.For(source.Arch),
		limits:    limits,
		processes: map[record.PID][]*Process{},
		byOwnPID:  map[uint32][]*Process{},
		threads:   map[record.TID]*Thread{},
		names:     map[record.Object]name{},
		sockets:   map[record.Object]*Socket{},
		byPath:    map[string][]*Socket{},
		byAddress: map[netip.AddrPort][]*Socket{},
		byRemote:  map[netip.AddrPort][]*Socket{},
		devices:   map[string]*index{},
	}
	t.node = &Process{timeline: t}
	return t
}

// maxMissed bounds the ranges of missing chunks that are remembered.
const maxMissed = 16

// ErrRepeated is Add's answer to a chunk that it has had before.
var ErrRepeated = errors.New("the chunk is a repeat")

// ErrOvertaken is Add's answer to a chunk that comes after a later one has left
// a gap in its place.
var ErrOvertaken = errors.New("a later chunk came first: send a timeline in order, with 'sending_queue.num_consumers: 1'")

// Add takes a chunk, and copies its Records. A corrupt chunk gives an error and
// leaves a gap.
func (t *Timeline) Add(c Chunk) error {
	if c.Sequence <= t.sequence {
		if slices.ContainsFunc(t.missed, func(m [2]uint64) bool { return m[0] <= c.Sequence && c.Sequence <= m[1] }) {
			return ErrOvertaken
		}
		return ErrRepeated
	}
	if t.sequence == 0 {
		t.began, t.oldest, t.watermark = c.From, c.From, c.From
	}
	missed := t.sequence != 0 && c.Sequence != t.sequence+1
	if missed {
		t.missed = append(t.missed[max(0, len(t.missed)+1-maxMissed):], [2]uint64{t.sequence + 1, c.Sequence - 1})
	}
	err := t.index(c.Records)
	if missed || c.Lost > 0 || err != nil || DetailOf(c.Probes...)&Scheduler == 0 {
		t.addGap(Interval{t.watermark, c.Read})
	}
	t.sequence, t.ended = c.Sequence, c.Last
	t.notePhase(c)
	t.watermark = max(t.watermark, c.To)
	t.clock.observe(c.Read, c.WallOffset)
	t.expire()
	if err != nil {
		return fmt.Errorf("chunk %d: %w", c.Sequence, err)
	}
	return nil
}

func (t *Timeline) addGap(gap Interval) {
	if last := len(t.gaps) - 1; last >= 0 && t.gaps[last].To >= gap.From {
		t.gaps[last].To = max(t.gaps[last].To, gap.To)
		return
	}
	t.gaps = append(t.gaps, gap)
}

// Covered is the time that the timeline reaches over. It may have gaps, and a process may have
// less: see [Process.KeptFrom] and [Process.Grain].
func (t *Timeline) Covered() Interval { return Interval{t.oldest, t.watermark} }

// Began is when the first chunk began.
func (t *Timeline) Began() record.Time { return t.began }

// MaxAge is how far back the timeline reaches at best.
func (t *Timeline) MaxAge() time.Duration { return t.limits.Age }

// Ended reports whether the source has stopped.
func (t *Timeline) Ended() bool { return t.ended }

// HasGap reports whether records of an interval may be missing.
func (t *Timeline) HasGap(during Interval) bool {
	i := sort.Search(len(t.gaps), func(i int) bool { return t.gaps[i].To >= during.From })
	return i < len(t.gaps) && t.gaps[i].Overlaps(during)
}

// Name is the path of a file or cgroup, or "".
func (t *Timeline) Name(object record.Object) string { return t.names[object].path }
