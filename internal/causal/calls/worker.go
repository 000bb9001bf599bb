package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A request hands a job to a pool's worker, and is told when the job is done. So the job is what that worker did
// between its last two signals, or since it was last idle. If that began late, the job lay in the pool's queue.

const (
	// maxJobSlices bounds the runs and waits of a worker that one job is looked for in.
	maxJobSlices = 8192
	// maxJobs bounds the jobs of one wait, and maxSignalTests the runs of a worker that are tested for a signal.
	maxJobs, maxSignalTests = 8, 64
	// maxWorkers bounds the threads that are tested for having ended one wait.
	maxWorkers = 8
)

// job is a stretch of a worker's time.
type job struct {
	timeline.Interval
	worker *timeline.Thread
	// wasBusy is set if the worker came from another job, and had been at work since the wait began.
	wasBusy bool
}

// addWorkers explains the long waits that a worker thread of the process ended.
func (e *Explainer) addWorkers() {
	if e.Process.IsGo {
		return
	}
	if isShared(e.Actor) || e.Actor.Task != 0 {
		e.addJobsOfChildren()
		for _, wait := range e.suspensions() {
			e.addJobs(wait)
		}
		e.overlay(e.mayAwaitWorker)
		return
	}
	for i := range e.lane {
		p := &e.lane[i]
		if !p.IsOnFutex() || !e.isLong(p.Duration()) || wakerOf(p).Thread == nil {
			continue
		}
		wait := timeline.Interval{From: p.From, To: blockedUntil(p)}
		if j, ok := e.jobEndingAt(wakerOf(p).Thread, wait.To, wait.From); ok && j.wasBusy && !servesIn(j.worker, wait) {
			e.addQueue(&j, wait.From)
		}
	}
	e.overlay(isOpen)
}

func (e *Explainer) mayAwaitWorker(p *lane.Piece) bool {
	return p.Slice == nil && p.Socket == 0 && e.mayPrecedeCall(p)
}

// addJobsOfChildren gives the request the time of the workers that ran its client spans.
func (e *Explainer) addJobsOfChildren() {
	for i := range e.clients {
		if c := &e.clients[i]; !isShared(c.Actor) && c.Actor.Task == 0 && len(e.found) < maxJobSlices {
			e.found = slices.AppendSeq(e.found, lane.PiecesOf(c.Actor.Thread, c.Interval))
		}
	}
	e.overlay(e.isInferred)
}

// suspensions returns the long stretches in which the request had no thread, nothing says what it awaited, and no client span was open.
func (e *Explainer) suspensions() (list []timeline.Interval) {
	wait := timeline.Interval{From: e.From}
	end := func(to record.Time) {
		wait.To = to
		inCall := func(c Span) bool { return 2*c.Clip(wait).Duration() > wait.Duration() }
		if wait.To > wait.From && e.isLong(wait.Duration()) && !slices.ContainsFunc(e.clients, inCall) {
			list = append(list, wait)
		}
	}
	for i := range e.lane {
		// The turns of a busy loop are only guessed, so a short one does not end a suspension.
		if p := &e.lane[i]; !e.mayAwaitWorker(p) && (p.Thread != e.Actor.Thread || p.Duration() > lane.HandOff || !e.OnLoop) {
			end(p.From)
			wait.From = p.To
		}
	}
	end(e.To)
	return list
}

// addJobs explains a suspension by the jobs that filled it, from the last to the first.
func (e *Explainer) addJobs(wait timeline.Interval) {
	reach := e.Slack + reachOf(wait.Duration())
	for range maxJobs {
		j, ok := e.jobResuming(wait, reach)
		if !ok {
			return
		}
		for p := range lane.PiecesOf(j.worker, j.Clip(wait)) {
			p.Rule = workersJob
			e.found = append(e.found, p)
		}
		if j.From.Sub(wait.From) <= reach {
			return
		}
		if j.wasBusy {
			e.addQueue(&j, wait.From)
			return
		}
		wait.To = j.From
	}
}

func (e *Explainer) addQueue(j *job, since record.Time) {
	if queued := (timeline.Interval{From: since, To: j.From}); e.isLong(queued.Duration()) {
		e.found = append(e.found, lane.Piece{Interval: queued, Readier: lane.Actor{Thread: j.worker}, Rule: queuedForWorker})
	}
}

// jobResuming returns the job that ended a suspension. That is one which also began with it, or
// else the last to end, if its signal is what woke the request's thread.
func (e *Explainer) jobResuming(wait timeline.Interval, reach time.Duration) (best job, found bool) {
	window := before(wait.To.Add(e.Slack), e.Slack+reach).Clip(timeline.Interval{From: wait.From, To: record.MaxTime})
	type ending struct {
		worker *timeline.Thread
		at     record.Time
	}
	var endings []ending
	for run := range e.Process.Runs(window) {
		if thread := e.Process.Thread(run.TID()); thread != nil && thread != e.Actor.Thread && !thread.UsesEpoll && thread.Sightings().Len() == 0 {
			if i := slices.IndexFunc(endings, func(x ending) bool { return x.worker == thread }); i >= 0 {
				endings[i].at = max(endings[i].at, window.Clamp(run.End()))
			} else {
				endings = append(endings, ending{thread, window.Clamp(run.End())})
			}
		}
	}
	slices.SortFunc(endings, func(a, b ending) int { return int(b.at - a.at) })
	var last job
	misfit := 2 * reach
	for _, x := range endings[:min(len(endings), maxWorkers)] {
		j, ok := e.jobEndingAt(x.worker, x.at, wait.From)
		if !ok || servesIn(j.worker, j.Interval) {
			continue
		}
		if lead := j.From.Sub(wait.From).Abs(); lead <= reach && lead+wait.To.Sub(j.To).Abs() < misfit && e.isWokenForJob(&j) {
			best, found, misfit = j, true, lead+wait.To.Sub(j.To).Abs()
		}
		if last.worker == nil && e.resumes(j.worker, window) {
			last = j
		}
	}
	if !found {
		return last, last.worker != nil
	}
	return best, true
}

// isWokenForJob reports whether a thread that runs requests woke the worker for a job.
func (e *Explainer) isWokenForJob(j *job) bool {
	for p := range lane.PiecesOf(j.worker, before(j.From, time.Microsecond)) {
		if waker := wakerOf(&p).Thread; waker != nil {
			return waker == e.Actor.Thread || waker.UsesEpoll || waker.Sightings().Len() > 0
		}
	}
	return j.wasBusy
}

// resumes reports whether a worker ended the last sleep of the request's thread in a window, or signalled a loop after that sleep.
func (e *Explainer) resumes(worker *timeline.Thread, window timeline.Interval) bool {
	loop := e.Actor.Thread
	if loop == nil || e.Actor.Task != 0 {
		return e.signalsIn(worker, window)
	}
	var isWaker bool
	for p := range lane.PiecesOf(loop, window) {
		if p.IsIdle() && (p.Slice.Duration() >= minSleepWithWaker || wakerOf(&p).Thread != nil) {
			isWaker, window.From = wakerOf(&p).Thread == worker, p.From
		}
	}
	return isWaker || sendsSignalIn(worker, window)
}

// jobEndingAt returns the job that a worker was finishing at a moment, if it began after another.
func (e *Explainer) jobEndingAt(worker *timeline.Thread, end, earliest record.Time) (j job, ok bool) {
	j = job{Interval: timeline.Interval{To: end}, worker: worker}
	list, tests := worker.Slices(), 0
	earliest = earliest.Add(-lane.HandOff)
	last := min(list.Search(end), list.Len()-1)
	for i := last; i >= max(0, last-maxJobSlices) && list.Time(i) >= earliest; i-- {
		p := lane.Piece{Interval: timeline.Of(list.At(i)), Thread: worker, Slice: list.At(i)}
		switch {
		case p.IsSum():
			return j, false
		case p.From > end:
		case isIdle(&p, e.Actor):
			j.From = p.To
			return j, true
		case i == 0: // the pool started the thread for this job
			j.From = p.From
			return j, true
		case p.IsRun() && p.To < end.Add(-lane.HandOff) && tests < maxSignalTests:
			if tests++; e.signalsIn(worker, p.Interval) {
				j.From = skipFutexWaits(worker, i, end)
				j.wasBusy = j.From.Sub(earliest) > 2*lane.HandOff && isBusyWorker(worker, timeline.Interval{From: earliest, To: j.From}, e.Actor)
				return j, true
			}
		}
	}
	return j, false
}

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
	if !p.IsOnFutex() || blockedUntil(p).Sub(p.From) <= maxLockWait {
		return false
	}
	waker := wakerOf(p).Thread
	return waker != nil && (waker == requester.Thread || waker.UsesEpoll || waker.Sightings().Len() > 0 || servesIn(waker, before(p.To, lane.SlowHandOff)))
}

// isBusyWorker reports whether a worker was idle for hardly any of an interval.
func isBusyWorker(worker *timeline.Thread, during timeline.Interval, requester lane.Actor) bool {
	if worker.Slices().Count(during) > maxJobSlices {
		return false
	}
	var busy time.Duration
	for p := range lane.PiecesOf(worker, during) {
		if whole := (lane.Piece{Interval: timeline.Of(p.Slice), Thread: worker, Slice: p.Slice}); !isIdle(&whole, requester) {
			busy += p.Duration()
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
	for run := range e.Process.Runs(timeline.Interval{From: during.From, To: during.To.Add(maxLockWait)}) {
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
			if during.Contains(w.Runnable()) && (p.IsIdle() || w.Runnable().Sub(w.Start()) > maxLockWait && (thread.Sightings().Len() > 0 || servesIn(thread, timeline.Interval{From: w.End(), To: w.End().Add(lane.SlowHandOff)}))) {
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
