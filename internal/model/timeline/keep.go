package timeline

import (
	"github.com/underspan/underspan/internal/model/record"
)

// A slow span is mostly made of pauses: of a thread that waits or never does, of a goroutine between two
// sightings, of a socket between a request and its answer. So coarsening keeps each pause that lasts a
// grain or more, with the few records on either side by which a span is joined and a chain is followed.

const (
	// These are how many more records are kept on either side of a pause, beside the two that bound it.
	// A goroutine's reach takes in the rest of its visit to a thread, and before oldTier one more visit.
	goroutineReach, oldGoroutineReach, socketReach = 3, 1, 1
	// An event loop keeps loopReach slices and socket calls around those that are kept: whose a turn
	// is, and what resumed a request, show only there.
	loopReach = 6
	// A thread that lives for minLifeGrains or more keeps its first and last lifeReach slices before oldTier. If it was
	// started for one request, its span begins and ends in those.
	lifeReach, minLifeGrains = 12, 4
	// maxVisit bounds the sightings of one visit that are kept for the sake of a socket call in it.
	maxVisit = 4
	// From idleTier on, pauses in which a socket has no request open are not kept.
	idleTier = 2
	// Block requests and a connection's delays are kept if they last one part in eventShare of the grain.
	eventShare = 4
)

func (c *coarsener) mark(e entry) {
	if m := c.moveOf(e); m != nil && m.state == unwanted {
		m.state = wanted
	}
}

// markRange marks the entries of an index from first to last, as far as it has them.
func (c *coarsener) markRange(x index, first, last int) {
	for i := max(0, first); i <= min(last, len(x)-1); i++ {
		c.mark(x[i])
	}
}

// markIf marks the entries of an index, in the blocks, whose records pass a test.
func (c *coarsener) markIf(x index, test func(record.Record) bool) {
	first, end := x.within(c.during)
	for _, e := range x[first:end] {
		if c.moveOf(e) != nil && test(c.t.recordOf(e)) {
			c.mark(e)
		}
	}
}

func (c *coarsener) isMarked(e entry) bool {
	m := c.moveOf(e)
	return m != nil && m.state != unwanted
}

// markPauses marks the records around each long pause in an index. The time after the last record
// counts as long, since it may become so. isIdle, if set, says that nobody waits in the pause after a record.
func (c *coarsener) markPauses(x index, reach int, isIdle func(record.Record) bool) {
	first, end := x.within(c.during)
	if first == end {
		return
	}
	for i := max(0, first-reach-1); i < min(len(x), end+reach); i++ {
		if i+1 < len(x) && (x[i+1].at.Sub(x[i].at) < c.grain || x[i+1].isCut) {
			continue
		}
		if isIdle == nil || !isIdle(c.t.recordOf(x[i])) {
			c.markRange(x, i-reach, i+1+reach)
		}
	}
}

// markLast marks the last record of an index if any other will stay. A cut is noted only on the
// record after it, so an index must keep either its last record or none.
func (c *coarsener) markLast(x index) {
	if len(x) == 0 || c.moveOf(x[len(x)-1]) == nil {
		return
	}
	for _, e := range x {
		if c.moveOf(e) == nil || c.isMarked(e) {
			c.mark(x[len(x)-1])
			return
		}
	}
}

// keep marks the records that go to the next tier.
func (c *coarsener) keep() {
	p := c.p
	for _, s := range c.sockets {
		c.markPauses(s.transfers, socketReach, func(r record.Record) bool { return c.isIdleAfter(s, record.Transfer{Record: r}) })
		c.markIf(s.events, c.isLongEvent)
	}
	reach := goroutineReach
	if c.to >= oldTier {
		reach = oldGoroutineReach
	}
	for _, g := range c.goroutines {
		c.markPauses(g.sightings, reach, c.isIdleGoroutine)
	}
	c.markIf(p.readied, c.endsPause)
	c.markIf(p.queued, c.isLong)
	if p.usesDevices {
		for _, x := range c.t.devices {
			c.markIf(*x, c.isLongEvent)
		}
	}
	for _, thread := range c.threads {
		c.keepOfThread(thread)
	}
	for _, s := range c.sockets {
		c.markLast(s.transfers)
	}
	for _, g := range c.goroutines {
		c.markLast(g.sightings)
	}
}

func (c *coarsener) isLong(r record.Record) bool { return r.Duration() >= c.grain }

func (c *coarsener) isLongEvent(r record.Record) bool {
	if r.Type() == record.TypeConnection {
		// These two say why another record was long, and need not be long themselves.
		if event := (record.Connection{Record: r}).Event(); event == record.Overflowed || event == record.Resent {
			return true
		}
	}
	return r.Duration() >= c.grain/eventShare
}

// isIdleAfter reports whether a socket has no request open after a call. Who serves whom is only
// inferred, and a stream has no requests, so the first tier goes by the end of the connection alone.
func (c *coarsener) isIdleAfter(s *Socket, last record.Transfer) bool {
	return last.Bytes() <= 0 || c.to >= idleTier && last.IsSend() == s.Serves
}

func (c *coarsener) isIdleGoroutine(r record.Record) bool {
	s := record.Sighting{Record: r}
	if s.Event() != record.Left && s.Event() != record.Passed {
		return false
	}
	switch park := s.Park(); {
	case park == record.ParkDead:
		return true
	case !c.p.IsGo:
		return c.isEndedVirtualThread(s)
	case park == record.ParkGC: // so long a wait is that of a worker of the garbage collector's, for the next collection
		return c.to >= oldTier
	case park == record.ParkRunnable, park == record.ParkUnknown, park == record.ParkNetwork && s.Socket() == 0:
		return c.to > oldTier // it has surely run since, and may have exited unseen
	case park == record.ParkSleep:
		return c.to > oldTier && s.Due() != 0 && s.Due().Sub(s.End()) < c.grain/2
	case park != record.ParkNetwork || s.Sending() || c.to < idleTier:
		return false
	}
	socket := c.t.sockets[s.Socket()]
	if socket == nil {
		return s.Socket() != 0
	}
	// Where the call before the pause is gone, it was not worth keeping, and so no request was open.
	next := socket.transfers.search(s.End())
	if next == 0 || socket.Transfers().IsCut(next) {
		return true
	}
	return c.isIdleAfter(socket, record.Transfer{Record: socket.Transfers().At(next - 1)})
}

// isEndedVirtualThread reports whether a virtual thread has probably ended at a sighting. Most live for one
// request, but the probes cannot tell an end from a pause. So only a departure that is the last sighting counts.
func (c *coarsener) isEndedVirtualThread(s record.Sighting) bool {
	seen := c.p.Sightings(s.Goroutine())
	last := seen.Len() - 1
	if last < 0 || seen.Time(last) != s.Start() {
		return false
	}
	carrier := c.p.threads[s.TID()]
	// Threads that ended with no sign of it must not crowd out the rest. One with a request open is kept by its socket.
	if c.to > idleTier || carrier == nil || last == 0 {
		return c.to > idleTier
	}
	// It has ended if its last socket call left no request open. If that call only paused a stream, the socket's
	// pause keeps the visit. A call at the time of the departure is the next virtual thread's.
	calls := carrier.Transfers()
	next := calls.Search(s.End())
	if next == 0 || calls.Time(next-1) < seen.Time(last-1) {
		return false
	}
	call := record.Transfer{Record: calls.At(next - 1)}
	socket := c.t.sockets[call.Socket()]
	return socket != nil && socket.Serves && (call.IsSend() || call.Bytes() <= 0)
}

// endsPause reports whether the goroutine that a sighting says was made ready had been away for long.
func (c *coarsener) endsPause(readied record.Record) bool {
	seen := c.p.Sightings(record.Sighting{Record: readied}.Goroutine())
	next := seen.Search(readied.End())
	return next > 0 && !seen.IsCut(next) && readied.End().Sub(seen.Time(next-1)) >= c.grain/2
}

// isFleeting reports whether a thread came and went within a grain, and so is not worth even a sum.
func (c *coarsener) isFleeting(thread *Thread) bool {
	return thread.Exited != 0 && len(thread.slices) > 0 && thread.Exited.Sub(c.t.recordOf(thread.slices[0]).Start()) < c.grain
}

// runsTasks reports whether a thread runs goroutines or virtual threads.
func (c *coarsener) runsTasks(thread *Thread) bool { return c.p.IsGo || len(thread.sightings) > 0 }

// reachOf is loopReach for an event loop, and otherwise 0.
func (c *coarsener) reachOf(thread *Thread) int {
	if thread.UsesEpoll && !c.runsTasks(thread) {
		return loopReach
	}
	return 0
}

func (c *coarsener) keepOfThread(thread *Thread) {
	if c.isFleeting(thread) {
		return
	}
	if c.runsTasks(thread) {
		c.markVisits(thread)
	} else {
		c.markTurns(thread)
		c.markEndsOfLife(thread)
	}
	c.markPauses(thread.contexts, 0, nil)
	c.markIf(thread.stalls, func(r record.Record) bool { return record.Stall{Record: r}.Kind() != record.OnDevice || c.isLong(r) })
	c.markLongSlices(thread.slices, max(1, c.reachOf(thread)))
	if c.runsTasks(thread) {
		c.markLongVisits(thread)
		return
	}
	for _, x := range [...]index{thread.transfers, thread.contexts} {
		first, end := x.within(c.during)
		for _, e := range x[first:end] {
			if c.isMarked(e) {
				i := thread.slices.search(e.at)
				c.markRange(thread.slices, i-c.reachOf(thread), i)
			}
		}
	}
}

func (c *coarsener) markEndsOfLife(thread *Thread) {
	x := thread.slices
	if c.to >= oldTier || thread.Exited != 0 && thread.Exited.Sub(thread.firstSeen) < minLifeGrains*c.grain {
		return
	}
	c.markRange(x, 0, lifeReach-1)
	if thread.Exited != 0 {
		c.markRange(x, len(x)-lifeReach, len(x)-1)
	}
}

// markLongVisits marks the slices in which a goroutine began and ended a long stay on a thread, so that the
// sums between them are that goroutine's alone. A brief stay needs no slice: it is a small part of a slow span.
func (c *coarsener) markLongVisits(thread *Thread) {
	x := thread.sightings
	first, end := x.within(c.during)
	for i := max(0, first-1); i < end; i++ {
		if i+1 < len(x) && (x[i+1].at.Sub(x[i].at) < c.grain || x[i+1].isCut) || (record.Sighting{Record: c.t.recordOf(x[i])}).Event() == record.Left {
			continue
		}
		for _, e := range x[i:min(len(x), i+2)] {
			at := thread.slices.search(e.at)
			c.markRange(thread.slices, at, at)
		}
	}
}

// markVisits marks the sightings of the goroutines that made a thread's marked socket calls.
func (c *coarsener) markVisits(thread *Thread) {
	x, seen := thread.transfers, thread.Sightings()
	first, end := x.within(c.during)
	for _, e := range x[first:end] {
		if !c.isMarked(e) {
			continue
		}
		next := seen.Search(e.at + 1)
		left := next
		for left < min(seen.Len(), next+maxVisit) && (record.Sighting{Record: seen.At(left)}).Event() != record.Left {
			left++
		}
		c.markRange(thread.sightings, next-1, left)
	}
	c.markRange(thread.sightings, seen.Len()-1, seen.Len()-1)
}

// markTurns marks the socket calls that bound a long stretch without any. On an event loop, whose
// turns end at socket calls, it also marks the neighbours of the calls that are marked.
func (c *coarsener) markTurns(thread *Thread) {
	x := thread.transfers
	c.markPauses(x, 0, nil)
	first, end := x.within(c.during)
	reach, until := c.reachOf(thread), -1
	for i := first; i < end && reach > 0; i++ {
		if c.isMarked(x[i]) {
			c.markRange(x, max(until, i-reach), i)
			until = i + reach
		} else if i <= until {
			c.mark(x[i])
		}
	}
}

// markLongSlices marks each long wait with the runs beside it, and the ends of each long stretch in which
// the thread never blocked, so that no sum mixes such a stretch with other time.
func (c *coarsener) markLongSlices(x index, reach int) {
	first, end := x.within(c.during)
	if first == end {
		return
	}
	c.markRange(x, len(x)-1, len(x)-1) // the wait after it may prove long
	lastBlocked := max(0, first-1)
	for i := lastBlocked; i < min(len(x), end+1); i++ {
		slice := c.t.recordOf(x[i])
		isWait := slice.Type() == record.TypeWait
		if isWait && c.isLong(slice) {
			c.markRange(x, i-reach, i+reach)
		}
		if isWait && !(record.Wait{Record: slice}).Is(record.Preempted|record.Throttled) || slice.Type() == record.TypeSum && (record.Sum{Record: slice}).Blocks() {
			if slice.Start().Sub(x[lastBlocked].at) >= c.grain {
				c.markRange(x, lastBlocked, lastBlocked+1)
				c.markRange(x, i-1, i)
			}
			lastBlocked = i
		}
	}
}
