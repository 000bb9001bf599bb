package lane

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A loop's workers and children call it back without saying for whom. Only when it has
// no other request are the sleeps that they end known to be this one's waits.

const (
	// mostSlices bounds those of a worker that one sleep is compared with.
	mostSlices = 256
	// The probes name no waker of a loop that slept for less.
	leastProved = 500 * time.Microsecond
)

// awaitsWorker reports whether the request is alone on the loop, and a worker or a
// child ended the last sleep before any timer was due.
func (s *suspension) awaitsWorker() bool {
	var last record.Wait
	for _, t := range s.turns {
		if idle := t.opens.idle; idle.Record != nil && (idle.Is(record.EndedByTimer|record.HasWaker) || idle.Runnable().Sub(idle.Start()) >= leastProved) {
			last = idle
		}
	}
	if last.Record == nil {
		return false
	}
	another := func(t turn) bool {
		return t.opens.skip || t.owner == theirs && !t.weak && t.From > s.Span.From.Add(2*s.Slack)
	}
	due := last.Timeout() != 0 && last.Start().Add(last.Timeout()) <= s.To.Add(s.Slack+timerRounding)
	return !s.Crowded && !due && s.workerOf(last) != nil && !slices.ContainsFunc(s.turns, another)
}

// workerOf returns the thread, or the child's, that ended a loop's sleep, or nil.
func (s *suspension) workerOf(idle record.Wait) *timeline.Thread {
	waker, ok := idle.Waker()
	if !ok || idle.Kind() == record.Socket && !s.isWakeUpCall(idle) {
		return nil
	}
	worker := s.Thread.Process.Timeline().Thread(waker.PID, waker.TID, idle.End())
	if worker == nil || worker.Process != s.Thread.Process && worker.Process.Parent != idle.PID() {
		return nil
	}
	return worker
}

// onWorkers covers a suspension with the sleeps that workers ended. One that a timer
// ended goes with the next of those, if its worker was at work throughout.
func (s *suspension) onWorkers(l Lane) Lane {
	var (
		waits  Lane
		next   record.Wait
		worker *timeline.Thread
	)
	for _, t := range slices.Backward(s.turns) {
		idle := t.opens.idle
		if idle.Record == nil {
			continue
		}
		if w := s.workerOf(idle); w != nil {
			next, worker = idle, w
		} else if t.To = min(t.To, idle.Runnable()); worker == nil || !idle.Is(record.EndedByTimer) || !isAtWork(worker, t.Interval) {
			worker = nil
			continue
		}
		waits = append(waits, Piece{Interval: t.Interval, Thread: s.Thread, Slice: next.Record, Doubt: 0.1})
	}
	for _, p := range slices.Backward(waits) {
		l = l.add(p)
	}
	return l
}

// isAtWork reports whether a worker was there for nine tenths of an interval, and not
// on a futex, as it is when it waits for a task.
func isAtWork(worker *timeline.Thread, during timeline.Interval) bool {
	if list := worker.Slices(); list.Search(during.To)-list.Search(during.From) > mostSlices {
		return false
	}
	var working time.Duration
	for _, p := range Lane(nil).Thread(worker, during, 0) {
		if !p.IsOnFutex() {
			working += p.Duration()
		}
	}
	return 10*working >= 9*during.Duration()
}
