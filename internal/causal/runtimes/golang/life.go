package golang

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxSocketCalls bounds a search among the calls on one socket.
	maxSocketCalls = 64
	// maxToPark bounds the sightings between a span's end and the goroutine's nearest park.
	maxToPark = 3
)

// life is how a goroutine's sightings lie around a span.
type life struct {
	// born is set if it was first seen as the span began, and died if it exited as the span ended.
	born, died bool
	// nearStart and nearEnd are set if it was seen within sightingTolerance of those moments.
	nearStart, nearEnd bool
	// ranUnseen is set if it ran, with no sighting, at some time around the span's start.
	ranUnseen bool
	// foundLate is set if it was first seen during the span, in a wait that may have begun with the span.
	foundLate bool
	// sightings counts those during the span.
	sightings int
	// absence is why it was off its thread for most of the span, or ParkUnknown.
	absence record.Park
	// listens is set if that absence was a wait on a socket by which requests come in.
	listens bool
	// readNothing is set if it was born for that wait and got no bytes: none came, or it only returned to exit.
	readNothing bool
	// asleep is set if its last sleep was not over when the span ended, so it cannot have ended the span.
	// woke is set if that sleep, or the time of its last wait on channels, was over just before.
	// overdue is set if it was, and the goroutine was never seen again.
	asleep, woke, overdue bool
	// resumesSelect is set if it went back, after the span, to the select and timer that it was in before
	// the span's end. The SDK's batch processor does: each span wakes it by ending.
	resumesSelect bool
}

func lifeOf(a lane.Actor, span timeline.Interval) (l life) {
	seen := sightingsOf(a)
	if seen.Len() == 0 {
		return l
	}
	last := sightingAt(seen, seen.Len()-1)
	l.born = seen.Time(0) >= span.From.Add(-maxPreamble) && !seen.IsCut(0)
	l.died = last.Park() == record.ParkDead && last.Start() <= span.To.Add(maxEpilogue)
	if last.Park() == record.ParkDead && last.End() < span.To.Add(-maxPreamble) {
		return l // it exited long before the span ended, as most do that ran at a long span's start
	}
	first, end := seen.Search(span.From), seen.Search(span.To)
	l.nearStart, l.nearEnd = isSeenNear(seen, first, span.From), isSeenNear(seen, end, span.To)
	if first == 0 {
		s := sightingAt(seen, 0)
		l.foundLate = s.Late() && s.End() < span.To
		delay := s.Start().Sub(span.From)
		l.nearStart = l.nearStart || delay < maxFirstSightingDelay || s.Roaming() && delay < maxPreamble
	} else if first < seen.Len() {
		before := sightingAt(seen, first-1)
		slept := before.Park() == record.ParkSleep
		l.ranUnseen = !seen.IsCut(first) && endsParked(before) && unseenRuns(before, sightingAt(seen, first)) > 0 && (!slept || before.Due() <= span.From)
		l.nearStart = l.nearStart || l.ranUnseen && slept && span.From.Sub(before.Due()) < maxWakeUpDelay
	}
	l.sightings, l.resumesSelect = end-first, resumesSelect(seen, span)
	l.readParks(a.Thread.Process, seen, first, end, span)
	return l
}

// isSeenNear reports whether the sighting before a moment, or the next one, is within sightingTolerance of it.
func isSeenNear(seen timeline.Records, next int, at record.Time) bool {
	for i := max(0, next-1); i <= min(next, seen.Len()-1); i++ {
		if timeline.Of(seen.At(i)).Overlaps(timeline.Around(at, sightingTolerance)) {
			return true
		}
	}
	return false
}

// readParks fills in what the goroutine's parks say. first and end delimit its sightings during the span.
func (l *life) readParks(p *timeline.Process, seen timeline.Records, first, end int, span timeline.Interval) {
	var queued time.Duration
	long := rule.Part(minAbsenceShare, span.Duration())
	for i := max(0, first-1); i < min(end, first+maxSightings); i++ {
		s, back := sightingAt(seen, i), span.To
		if !endsParked(s) || seen.IsCut(i+1) {
			continue
		}
		if i+1 < seen.Len() {
			back = seen.At(i + 1).End()
		}
		away := timeline.Interval{From: s.End(), To: back}.Clip(span).Duration()
		if s.Park() == record.ParkRunnable { // its stays in the run queue add up
			queued += away
			away = queued
		}
		if away > long {
			socket := p.Timeline().Socket(s.Socket())
			l.absence, l.listens = s.Park(), s.Park() == record.ParkNetwork && socket != nil && socket.Serves
			l.readNothing = l.listens && l.born &&
				(l.died && seen.Len() == i+2 && i <= 1 || !receivesIn(socket, timeline.Interval{From: seen.Time(0), To: span.To}))
		}
		isLastPark := i == end-1 || i == end-2 && sightingAt(seen, i+1).Event() == record.Arrived
		if s.Park() == record.ParkSleep && s.Due() != 0 && s.End() < span.To && isLastPark {
			l.asleep = s.Due() > span.To
			l.woke = !l.asleep && span.To.Sub(s.Due()) < maxWakeUpDelay
			l.overdue = !l.asleep && i == seen.Len()-1 && span.To.Sub(s.Due()) < maxPreamble
		}
		if s.Park() == record.ParkChannel && s.Awaits() != 0 && isLastPark && (away > long || s.Late()) {
			due, _ := timeoutOf(p, s, back)
			l.woke = due > s.End() && due <= span.To && span.To.Sub(due) < maxWakeUpDelay
		}
	}
}

// resumesSelect reports whether a goroutine came out of a wait on channels in the second
// half of a span, and after the span went into a wait with the same timer.
func resumesSelect(seen timeline.Records, span timeline.Interval) bool {
	// nearestPark returns the position and the timer of the nearest park, if that is on channels.
	nearestPark := func(from, direction int) (int, record.Time) {
		for i := from; i >= 0 && i < seen.Len() && i != from+maxToPark*direction; i += direction {
			if s := sightingAt(seen, i); endsParked(s) {
				if s.Park() != record.ParkChannel {
					break
				}
				return i, s.Due()
			}
		}
		return 0, 0
	}
	end := seen.Search(span.To)
	before, due := nearestPark(end-1, -1)
	_, again := nearestPark(end, 1)
	if due == 0 || due != again {
		return false
	}
	back, middle := sightingAt(seen, before+1), span.From.Add(span.Duration()/2)
	return back.Start() > middle || back.Roaming() && back.End() > middle
}

func receivesIn(socket *timeline.Socket, during timeline.Interval) bool {
	list := socket.Transfers()
	first := list.Search(during.From)
	for i := first; i < min(list.Len(), first+maxSocketCalls) && list.Time(i) <= during.To; i++ {
		if t := (record.Transfer{Record: list.At(i)}); !t.IsSend() && t.Bytes() > 0 {
			return true
		}
	}
	return false
}
