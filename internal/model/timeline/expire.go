package timeline

import (
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// The bytes that each thing costs in memory, map entries included.
const (
	chunkCost     = 128
	processCost   = 768
	threadCost    = 352
	goroutineCost = 96
	traceCost     = 80
	socketCost    = 576
	nameCost      = 96
)

// AnnounceEvery is how often the probes repeat the record of a name, a socket or a task that is in use.
// So the timeline must remember each of those for that long after its record.
const AnnounceEvery = 5 * time.Second

// Bytes is the memory that the timeline is reckoned to hold.
func (t *Timeline) Bytes() int {
	return t.bytes + t.nameBytes + len(t.names)*nameCost + len(t.sockets)*socketCost +
		t.processCount*processCost + t.threadCount*threadCost + t.goroutineCount*goroutineCost
}

// Limit changes the limits, and holds the timeline to them.
func (t *Timeline) Limit(limits Limits) {
	t.limits = limits
	t.expire()
}

func (t *Timeline) charge(bytes int) {
	t.chunks[len(t.chunks)-1].cost += bytes
	t.bytes += bytes
}

// expire drops an eighth of the timeline at a time, because each sweep walks
// every index.
func (t *Timeline) expire() {
	tooOld := t.watermark.Add(-t.limits.Age)
	if len(t.chunks) == 0 || t.Bytes() <= t.limits.Bytes && t.chunks[0].read >= tooOld.Add(-t.limits.Age/8) {
		return
	}
	// The processes, sockets and names are assumed to shrink in proportion with the chunks.
	keep := int(float64(t.bytes) * min(1, 0.875*float64(t.limits.Bytes)/float64(t.Bytes())))
	n := 0
	for ; n < len(t.chunks) && (t.bytes > keep || t.chunks[n].read < tooOld); n++ {
		t.bytes -= t.chunks[n].cost
		t.oldest, t.dropped = max(t.oldest, t.chunks[n].read), max(t.dropped, t.chunks[n].latest)
	}
	t.chunks = slices.Delete(t.chunks, 0, n)
	t.firstChunk += uint32(n)
	t.gaps = slices.DeleteFunc(t.gaps, func(gap Interval) bool { return gap.To < t.oldest })
	t.clock.trim(t.oldest)
	t.trimPhases(t.oldest)
	t.sweep()
}

func (t *Timeline) sweep() {
	// A thread or socket is kept until it would be announced anew, however short the timeline is:
	// without it, nobody would know who sent a batch. They go sooner only if they crowd out the records.
	idle, dropped := t.oldest, cut{t.firstChunk, t.dropped}
	if t.Bytes()-t.bytes < t.limits.Bytes/2 {
		idle = min(idle, t.watermark.Add(-AnnounceEvery))
	}
	for p := range t.Processes() {
		p.trim(dropped, idle)
	}
	maps.DeleteFunc(t.threads, func(tid record.TID, thread *Thread) bool { return thread.Process.threads[tid] != thread })
	t.recent = nil
	gone := func(p *Process) bool { return len(p.threads) == 0 }
	dropFromLists(t.processes, gone)
	dropFromLists(t.byOwnPID, gone)

	unused := func(s *Socket) bool { return s.seen < idle || t.sockets[s.Object] != s }
	maps.DeleteFunc(t.sockets, func(_ record.Object, s *Socket) bool {
		s.transfers.trim(dropped)
		s.events.trim(dropped)
		return unused(s)
	})
	maps.DeleteFunc(t.devices, func(_ string, x *index) bool { x.trim(dropped); return len(*x) == 0 })
	dropFromLists(t.byAddress, unused)
	dropFromLists(t.byRemote, unused)
	dropFromLists(t.byPath, unused)
	maps.DeleteFunc(t.names, func(_ record.Object, n name) bool { return n.seen < t.oldest.Add(-AnnounceEvery) })

	t.processCount, t.threadCount, t.goroutineCount, t.nameBytes = 0, 0, 0, 0
	for p := range t.Processes() {
		t.processCount, t.threadCount, t.goroutineCount = t.processCount+1, t.threadCount+len(p.threads), t.goroutineCount+len(p.goroutines)
	}
	for _, n := range t.names {
		t.nameBytes += len(n.path)
	}
	if t.nameBytes+len(t.names)*nameCost > t.limits.Bytes/2 {
		clear(t.names) // they would crowd out the records, and will be announced again
		t.nameBytes = 0
	}
}

func dropFromLists[K comparable, V any](lists map[K][]V, drop func(V) bool) {
	for key, list := range lists {
		if list = slices.DeleteFunc(list, drop); len(list) == 0 {
			delete(lists, key)
		} else {
			lists[key] = list
		}
	}
}

// Held says how far back a timeline reaches, for the running process that has the least.
type Held struct {
	// Detailed is the time for which every record is kept, and All also includes the coarser history before that.
	Detailed, All time.Duration
}

// Held returns how far back the timeline reaches.
func (t *Timeline) Held() Held {
	all := t.Covered().Duration()
	return Held{all, all}
}
