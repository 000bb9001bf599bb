package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Where a job began is found by going back through its worker's runs and waits, to the last sign of another job's end or of idleness.

// jobEndingAt returns the job that a worker was finishing at a moment, if it began after another.
// isDone says that the job had ended by then, so that the worker's last signal was for it.
func (e *Explainer) jobEndingAt(worker *timeline.Thread, end, earliest record.Time, isDone bool) (job, bool) {
	if usesSocketIn(worker, timeline.Interval{From: earliest, To: end}, func(_ record.Transfer, s *timeline.Socket) bool { return e.isExport(s) }) {
		return job{}, false // it is the SDK's own thread
	}
	list, tests, reach := worker.Slices(), 0, reachOf(end.Sub(earliest))
	begin := timeline.Around(earliest, reach)
	earliest = earliest.Add(-lane.HandOff)
	since := func(from record.Time) job {
		return job{Interval: timeline.Interval{From: from, To: end}, worker: worker}
	}
	after := func(i int) job {
		j := since(skipFutexWaits(worker, i, end))
		j.wasBusy = j.From.Sub(earliest) > 2*lane.HandOff && isBusyWorker(worker, timeline.Interval{From: earliest, To: j.From}, e.Actor)
		return j
	}
	// tail is the worker's last long wait, if that was just over. It was this job's, unless it began before the request's own wait.
	tail := -1
	last := min(list.Search(end), list.Len()-1)
	for i := last; i >= max(0, last-maxJobSlices) && list.Time(i) >= begin.From; i-- {
		p := lane.Piece{Interval: timeline.Of(list.At(i)), Thread: worker, Slice: list.At(i)}
		switch isRecent := end.Sub(p.To) <= reach; {
		case p.IsSum(), p.IsAccepting():
			return job{}, false
		case p.From > end, isSharedLock(&p, e.Actor):
		case isIdle(&p, e.Actor), p.IsOnFutex() && p.From <= earliest.Add(2*lane.HandOff) && begin.Contains(blockedUntil(&p)) && wakerOf(&p).Thread != nil:
			return since(p.To), true
		case isTimerWait(&p):
			j := since(p.To)
			j.isTimer = true
			return j, isRecent
		case i == 0: // the pool started the thread for this job
			return since(p.From), true
		case isRecent && isDone:
			if tail < 0 && p.IsBlocked() && p.Duration() >= lane.SlowHandOff {
				tail = i
			}
		case tests < maxSignalTests:
			if tests++; p.IsRun() && e.signalsIn(worker, p.Interval) || e.endsSpan(&p) {
				// Among the jobs of a busy worker, a long wait before the last is more likely another job whose signal was missed.
				if j := after(i); j.wasBusy || begin.Contains(j.From) {
					if j.wasBusy && tail >= 0 && len(e.clients) == 0 {
						j.From = max(j.From, list.At(tail).Start())
					}
					return j, true
				}
			}
		}
	}
	if tail < 0 {
		return job{}, false
	}
	j := after(tail)
	return j, j.wasBusy
}

// jobGoingOn returns the rest of a job in which a worker ran one of the request's client spans, if that fills the wait after the
// span. The worker was neither idle nor called anybody nor said that it was done, until its last long wait ended with the request's.
func (e *Explainer) jobGoingOn(wait timeline.Interval, reach time.Duration) (j job, ok bool) {
	i := slices.IndexFunc(e.clients, func(c Span) bool { return ranOnWorker(&c) && c.To.Sub(wait.From).Abs() <= lane.HandOff })
	if i < 0 || e.clients[i].Actor.Thread.Slices().Count(wait) > maxJobSlices {
		return j, false
	}
	j = job{Interval: timeline.Interval{From: wait.From, To: wait.From}, worker: e.clients[i].Actor.Thread}
	for p := range lane.PiecesOf(j.worker, wait) {
		if whole := (lane.Piece{Interval: timeline.Of(p.Slice), Thread: j.worker, Slice: p.Slice}); p.IsSum() || isIdle(&whole, e.Actor) || whole.To > wait.To {
			break
		}
		if p.IsBlocked() && p.Duration() >= minWait || p.IsRun() {
			j.To = p.To
		}
	}
	until := timeline.Interval{From: j.From, To: wait.To.Add(-reach)}
	return j, j.To >= until.To && !usesSocketIn(j.worker, until, func(record.Transfer, *timeline.Socket) bool { return true })
}

// ranOnWorker reports whether a span had a thread to itself.
func ranOnWorker(s *Span) bool { return !isShared(s.Actor) && s.Actor.Task == 0 }

// skipFutexWaits returns when a worker began its next job after its i-th slice, in which it ended one. It may have been idle for a moment.
func skipFutexWaits(worker *timeline.Thread, i int, end record.Time) record.Time {
	list := worker.Slices()
	from := list.Time(i)
	for j := i + 1; j < list.Len() && list.Time(j) < end && list.Time(j).Sub(list.Time(i)) <= 2*maxLockWait; j++ {
		if p := (lane.Piece{Thread: worker, Slice: list.At(j)}); p.IsOnFutex() {
			from = list.Time(j)
		} else if p.IsBlocked() {
			break
		}
	}
	return from
}

// isIdle reports whether a piece is a worker's wait for a job: a long one on a futex, which a thread that runs requests ended.
func isIdle(p *lane.Piece, requester lane.Actor) bool {
	if !p.IsOnFutex() || blockedUntil(p).Sub(p.From) <= maxLockWait || isSharedLock(p, requester) {
		return false
	}
	return isRequester(wakerOf(p).Thread, requester, p.To)
}

// isSharedLock reports whether a piece is a wait on a futex that the request's own thread waits on too, such as Python's GIL.
func isSharedLock(p *lane.Piece, requester lane.Actor) bool {
	return p.IsOnFutex() && requester.Thread != nil && lane.IsCondition(requester.Thread, record.Wait{Record: p.Slice}.Object())
}

// isRequester reports whether a thread, which may be nil, was running requests just before a moment.
func isRequester(thread *timeline.Thread, requester lane.Actor, at record.Time) bool {
	return thread != nil && (thread == requester.Thread || thread.UsesEpoll || lane.RunsTasks(thread) || servesIn(thread, before(at, lane.SlowHandOff)))
}

// isTimerWait reports whether a piece is a wait for the next timer, or for a new one, that the former ended.
func isTimerWait(p *lane.Piece) bool {
	w := record.Wait{Record: p.Slice}
	return p.IsOnFutex() && w.Is(record.EndedByTimer) && lane.IsCondition(p.Thread, w.Object()) && !isGIL(w)
}

// isGIL reports whether a wait timed out after just as long as CPython waits for its GIL.
func isGIL(w record.Wait) bool {
	return (w.Runnable().Sub(w.Start()) - gilInterval).Abs() < maxGILError
}

// endsSpan reports whether a piece is a worker's long wait, which ended just before another request or its call did. A signal to a
// thread that is awake is not on record.
func (e *Explainer) endsSpan(wait *lane.Piece) bool {
	if e.Others == nil || !wait.IsBlocked() || wait.Duration() < lane.SlowHandOff {
		return false
	}
	for s := range e.Others.EndingIn(timeline.Interval{From: wait.To.Add(-maxSlack), To: wait.To.Add(reachOf(wait.Duration()))}) {
		if (!s.IsClient || record.Wait{Record: wait.Slice}.Kind() == record.Socket) && s.From <= wait.From && s.Trace != e.Trace {
			return true
		}
	}
	return false
}

// isBusyWorker reports whether a worker was at work before an interval, and idle for hardly any of it.
func isBusyWorker(worker *timeline.Thread, during timeline.Interval, requester lane.Actor) bool {
	if worker.Slices().Count(during) > maxJobSlices || worker.Slices().At(0).Start() > during.From {
		return false
	}
	var busy time.Duration
	for p := range lane.PiecesOf(worker, during) {
		whole := lane.Piece{Interval: timeline.Of(p.Slice), Thread: worker, Slice: p.Slice}
		isWoken := p.From == during.From && p.IsOnFutex() && wakerOf(&p).Thread != nil && p.Duration() < lane.SlowHandOff && whole.Duration() > 2*maxLockWait
		if !isIdle(&whole, requester) && !isTimerWait(&whole) && !isWoken {
			busy += p.Duration()
		} else if p.From == during.From {
			return false
		}
	}
	return busy >= rule.Part(minHeldShare, during.Duration())
}

// signalsIn reports whether a worker told another thread of its process, in an interval, that a job was done.
func (e *Explainer) signalsIn(worker *timeline.Thread, during timeline.Interval) bool {
	if sendsSignalIn(worker, during) {
		return true
	}
	runs := 0
	for run := range e.Process.Runs(timeline.Interval{From: during.From, To: during.To.Add(2 * maxLockWait)}) {
		thread := e.Process.Thread(run.TID())
		if runs++; runs > maxTransfers {
			break
		} else if thread == nil || thread == worker || run.Start() < during.From {
			continue
		}
		for p := range lane.PiecesOf(thread, before(run.Start(), 1)) {
			if wakerOf(&p).Thread != worker {
				continue
			}
			// A shorter wait on a futex is for a lock, such as Python's GIL.
			w := record.Wait{Record: p.Slice}
			if during.Contains(w.Runnable()) && (p.IsIdle() || lane.RunsTasks(thread) ||
				w.Runnable().Sub(w.Start()) > maxLockWait && servesIn(thread, timeline.Interval{From: w.End(), To: w.End().Add(lane.SlowHandOff)})) {
				return true
			}
		}
	}
	return false
}

// sendsSignalIn reports whether a thread wrote to a socket pair in an interval, as asyncio's workers do.
func sendsSignalIn(thread *timeline.Thread, during timeline.Interval) bool {
	return usesSocketIn(thread, during, func(t record.Transfer, s *timeline.Socket) bool { return t.IsSend() && s.IsPair() })
}

// servesIn reports whether a thread read or answered a request in an interval.
func servesIn(thread *timeline.Thread, during timeline.Interval) bool {
	return usesSocketIn(thread, during, func(_ record.Transfer, s *timeline.Socket) bool { return s.Serves && s.HasPeer() })
}

func usesSocketIn(thread *timeline.Thread, during timeline.Interval, test func(record.Transfer, *timeline.Socket) bool) bool {
	list := thread.Transfers()
	first := list.Search(during.From)
	for i := first; i < min(list.Len(), first+maxTransfers) && list.Time(i) <= during.To; i++ {
		t := transferAt(list, i)
		if s := thread.Process.Timeline().Socket(t.Socket()); s != nil && test(t, s) {
			return true
		}
	}
	return false
}
