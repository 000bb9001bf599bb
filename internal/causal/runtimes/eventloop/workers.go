package eventloop

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A loop's worker threads and child processes signal it without saying for which request. So the
// sleeps that they end count as a request's waits only while the loop has no other request.

// maxWorkerSlices bounds the runs and waits of a worker that one sleep is compared with.
const maxWorkerSlices = 256

// awaitsWorker reports whether the request is alone on the loop, and a worker or a
// child ended the loop's last sleep before any timer was due.
func (s *suspension) awaitsWorker() bool {
	var last record.Wait
	for _, t := range s.turns {
		if idle := t.opens.idle; idle.Record != nil && (idle.Is(record.EndedByTimer|record.HasWaker) || idle.Runnable().Sub(idle.Start()) >= minSleepWithWaker) {
			last = idle
		}
	}
	if last.Record == nil {
		return false
	}
	showsAnother := func(t turn) bool {
		return t.opens.skip || t.owner == theirs && !t.weak && t.From > s.Span.From.Add(2*s.Slack)
	}
	due := last.Timeout() != 0 && last.Start().Add(last.Timeout()) <= s.To.Add(s.Slack+timerRounding)
	return !s.IsCrowded && !due && s.workerOf(last) != nil && !slices.ContainsFunc(s.turns, showsAnother)
}

// workerOf returns the thread, of the loop's process or a child of it, that ended a loop's sleep, or nil.
func (s *suspension) workerOf(idle record.Wait) *timeline.Thread {
	waker, ok := idle.Waker()
	if !ok || idle.Kind() == record.Socket && !s.wasSignalled(idle) {
		return nil
	}
	worker := s.Thread.Process.Timeline().Thread(waker.PID, waker.TID, idle.End())
	if worker == nil || worker.Process != s.Thread.Process && worker.Process.Parent != idle.PID() {
		return nil
	}
	return worker
}

// onWorkers covers a suspension with the sleeps that workers ended. A sleep that a timer ended
// counts as part of the next of those, if that one's worker was busy throughout.
func (s *suspension) onWorkers(l lane.Lane) lane.Lane {
	var (
		waits  lane.Lane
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
		} else {
			t.To = min(t.To, idle.Runnable())
			if worker == nil || !idle.Is(record.EndedByTimer) || !isBusy(worker, t.Interval) {
				worker = nil
				continue
			}
		}
		waits = append(waits, lane.Piece{Interval: t.Interval, Thread: s.Thread, Slice: next.Record, Rule: awaitedWorker})
	}
	for _, p := range slices.Backward(waits) {
		l = l.Add(p)
	}
	return l
}

// isBusy reports whether a worker spent nearly all of an interval off the futex on which it waits for work.
func isBusy(worker *timeline.Thread, during timeline.Interval) bool {
	if worker.Slices().Count(during) > maxWorkerSlices {
		return false
	}
	var working time.Duration
	for p := range lane.PiecesOf(worker, during) {
		if !p.IsOnFutex() && !p.MayHaveBlocked() {
			working += p.Duration()
		}
	}
	return working >= rule.Part(minBusyShare, during.Duration())
}
