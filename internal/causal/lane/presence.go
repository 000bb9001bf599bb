package lane

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// After is the moment at which to ask who made a socket call. Without the syscall
// probes, the look that finds that goroutine has the very time of the call's record.
func After(call record.Record) record.Time { return call.End() + 1 }

// GoroutinesAt appends the goroutines that may have been running on a thread at a
// moment: one, or those at both ends of a stretch between two looks.
func GoroutinesAt(list []Actor, thread *timeline.Thread, at record.Time) []Actor {
	seen := thread.Sightings()
	i := seen.Search(at)
	if i < seen.Len() && seen.At(i).Start() <= at {
		for end := seen.Time(i); i < seen.Len() && seen.Time(i) == end; i++ {
			if s := (record.Sighting{Record: seen.At(i)}); !s.Prompt() {
				list = append(list, Actor{thread, s.Goroutine()})
			}
		}
		return list
	}
	if i < seen.Len() {
		if s := (record.Sighting{Record: seen.At(i)}); s.Event() == record.Left || s.Event() == record.Stays {
			return append(list, Actor{thread, s.Goroutine()})
		}
	} else if i > 0 {
		if s := (record.Sighting{Record: seen.At(i - 1)}); s.Event() == record.Arrived || s.Event() == record.Stays {
			return append(list, Actor{thread, s.Goroutine()})
		}
	}
	return list
}

// A goroutine in a run queue is checked on at least this often, while its process
// has a CPU; and this many can pass in that time.
const (
	longestPassing = 20 * time.Millisecond
	mostPassers    = 512
)

// PassersAt appends the goroutines that ran unseen in a stretch that holds a moment.
func PassersAt(list []Actor, p *timeline.Process, at record.Time) []Actor {
	reach := [2]time.Duration{timeline.BriefPassing, longestPassing}
	for n, passers := range p.Passers() {
		first := passers.Search(at)
		for i := first; i < min(passers.Len(), first+mostPassers) && passers.Time(i) <= at.Add(reach[n]); i++ {
			if s := (record.Sighting{Record: passers.At(i)}); s.Start() <= at && p.Thread(s.TID()) != nil {
				list = append(list, Actor{p.Thread(s.TID()), s.Goroutine()})
			}
		}
	}
	return list
}

// Life is how a goroutine's sightings lie around a span.
type Life struct {
	// Born is set if it was first seen as the span began, Died if it exited as the
	// span ended, and Woke if a sleep of its own was over just before that.
	Born, Died, Woke bool
	// NearStart and NearEnd are set if it was seen within a hair of those moments.
	// A stretch is only so exact when another thread does the looking.
	NearStart, NearEnd bool
	// Unseen is set if it ran unseen at some time around the span's start.
	Unseen bool
	// Sightings counts those during the span.
	Sightings int
	// Absence is why it was away for most of the span, or ParkUnknown.
	Absence record.Park
	// Listens is set if that was to wait on a socket by which requests come in.
	// InVain is set if it was born for that wait, and got no bytes: none came, or it only returned to exit.
	Listens, InVain bool
	// Asleep is set if it cannot have ended the span, for its sleep was not over;
	// Overdue if its sleep was just over, and it was never seen again.
	Asleep, Overdue bool
	// Loops is set if it went back, after the span, to the very select and timer that it
	// was in before the end. The SDK's batcher does, which each span wakes as it ends.
	Loops bool
}

// A handler's goroutine does little outside its span.
const preamble = 5 * time.Millisecond

const hair = 100 * time.Microsecond

// resumesSelect reports whether a goroutine came out of a wait on channels in the second
// half of a span, and after the span went into one with the same timer.
func resumesSelect(seen timeline.Records, span timeline.Interval) bool {
	// park returns the nearest departure from a position on, if it is for channels with a timer.
	park := func(from, direction int) (int, record.Time) {
		for i := from; i >= 0 && i < seen.Len() && i != from+3*direction; i += direction {
			if s := (record.Sighting{Record: seen.At(i)}); s.Event() == record.Left || s.Event() == record.Passed {
				if s.Park() != record.ParkChannel {
					break
				}
				return i, s.Due()
			}
		}
		return 0, 0
	}
	end := seen.Search(span.To)
	before, due := park(end-1, -1)
	_, again := park(end, 1)
	return due != 0 && due == again && seen.At(before+1).Start() > span.From.Add(span.Duration()/2)
}

// LifeOf describes a goroutine.
func LifeOf(a Actor, span timeline.Interval) (life Life) {
	seen := a.Thread.Process.Sightings(a.Goroutine)
	if seen.Len() == 0 {
		return life
	}
	sighting := func(i int) record.Sighting { return record.Sighting{Record: seen.At(i)} }
	last := sighting(seen.Len() - 1)
	life.Born = seen.Time(0) >= span.From.Add(-preamble)
	life.Died = last.Park() == record.ParkDead && last.Start() <= span.To.Add(preamble/10)
	if last.Park() == record.ParkDead && last.End() < span.To.Add(-preamble) {
		return life // as many are that were about at the start of a long span
	}
	first, end := seen.Search(span.From), seen.Search(span.To)
	near := func(at record.Time, next int) bool {
		for i := max(0, next-1); i <= min(next, seen.Len()-1); i++ {
			if timeline.Of(seen.At(i)).Overlaps(timeline.Interval{From: at.Add(-hair), To: at.Add(hair)}) {
				return true
			}
		}
		return false
	}
	life.NearStart, life.NearEnd = near(span.From, first), near(span.To, end)
	// A new goroutine can inherit a spent time slice, and be preempted at once.
	life.NearStart = life.NearStart || first == 0 && sighting(0).Start().Sub(span.From) < preamble/5
	// One that is first found parked, in a queue's old entries, ran at some time before.
	life.NearStart = life.NearStart || first == 0 && sighting(0).Roaming() && sighting(0).Start().Sub(span.From) < preamble
	if first > 0 && first < seen.Len() {
		before, after := sighting(first-1), sighting(first)
		hidden := after.Switches() - before.Switches()
		if after.Event() == record.Passed && hidden > 0 {
			hidden--
		}
		parked := before.Event() == record.Left || before.Event() == record.Passed
		life.Unseen = parked && hidden > 0 && (before.Park() != record.ParkSleep || before.Due() <= span.From)
		life.NearStart = life.NearStart || life.Unseen && before.Park() == record.ParkSleep && span.From.Sub(before.Due()) < preamble/2
	}
	life.Sightings, life.Loops = end-first, resumesSelect(seen, span)
	var queued time.Duration
	for i := max(0, first-1); i < min(end, first+mostPassers); i++ {
		s, back := sighting(i), span.To
		if s.Event() != record.Left && s.Event() != record.Passed {
			continue
		}
		if i+1 < seen.Len() {
			back = sighting(i + 1).End()
		}
		away := timeline.Interval{From: s.End(), To: back}.Clip(span).Duration()
		if s.Park() == record.ParkRunnable { // its turns in the run queue add up
			queued += away
			away = queued
		}
		if 4*away > 3*span.Duration() {
			socket := a.Thread.Process.Timeline().Socket(s.Socket())
			life.Absence, life.Listens = s.Park(), s.Park() == record.ParkNetwork && socket != nil && socket.Serves
			life.InVain = life.Listens && life.Born &&
				(life.Died && seen.Len() == i+2 && i <= 1 || !receivesIn(socket, timeline.Interval{From: seen.Time(0), To: span.To}))
		}
		if s.Park() == record.ParkSleep && s.Due() != 0 && s.End() < span.To && (i == end-1 || i == end-2 && sighting(i+1).Event() == record.Arrived) {
			life.Asleep = s.Due() > span.To
			life.Woke = !life.Asleep && span.To.Sub(s.Due()) < preamble/2
			life.Overdue = !life.Asleep && i == seen.Len()-1 && span.To.Sub(s.Due()) < preamble
		}
	}
	return life
}

func receivesIn(socket *timeline.Socket, during timeline.Interval) bool {
	list := socket.Transfers()
	first := list.Search(during.From)
	for i := first; i < min(list.Len(), first+mostSearched) && list.Time(i) <= during.To; i++ {
		if t := (record.Transfer{Record: list.At(i)}); !t.IsSend() && t.Bytes() > 0 {
			return true
		}
	}
	return false
}
