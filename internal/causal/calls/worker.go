package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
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
	// isTimer is set if the thread only keeps timers, and one of them was due.
	isTimer bool
}

// usesWorkers reports whether the request has no thread of its own, so that another may do its work unseen.
func (e *Explainer) usesWorkers() bool {
	return !e.Process.IsGo && (isShared(e.Actor) || e.Actor.Task != 0)
}

// addJobs gives such a request the time of the workers that did its jobs.
func (e *Explainer) addJobs() {
	if !e.usesWorkers() {
		return
	}
	for _, wait := range slices.DeleteFunc(e.suspensions(), e.isInClientSpan) {
		e.addJobsIn(wait)
	}
	e.overlay(e.mayAwaitWorker)
}

// addQueuesOfFutures explains the part of a thread's wait for a worker in which that worker had yet to begin its job.
func (e *Explainer) addQueuesOfFutures() {
	for i := range e.lane {
		p := &e.lane[i]
		if !p.IsOnFutex() || !e.isLong(p.Duration()) || p.Duration() < lane.SlowHandOff || wakerOf(p).Thread == nil || !mayBeWorker(wakerOf(p).Thread) {
			continue
		}
		wait := timeline.Interval{From: p.From, To: blockedUntil(p)}
		around := timeline.Interval{From: wait.From, To: wait.To.Add(lane.SlowHandOff)}
		if j, ok := e.jobEndingAt(wakerOf(p).Thread, wait.To, wait.From); ok && j.wasBusy && !servesIn(j.worker, around) {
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
		if c := &e.clients[i]; e.usesWorkers() && !isShared(c.Actor) && c.Actor.Task == 0 && len(e.found) < maxJobSlices {
			e.found = slices.AppendSeq(e.found, lane.PiecesOf(c.Actor.Thread, c.Interval))
		}
	}
	e.overlay(e.isInferred)
}

// suspensions returns the long stretches in which the request had no thread, and nothing says what it awaited.
func (e *Explainer) suspensions() (list []timeline.Interval) {
	wait := timeline.Interval{From: e.From}
	end := func(to record.Time) {
		wait.To = to
		if wait.To > wait.From && e.isLong(wait.Duration()) {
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

func (e *Explainer) isInClientSpan(wait timeline.Interval) bool {
	return slices.ContainsFunc(e.clients, func(c Span) bool { return 2*c.Clip(wait).Duration() > wait.Duration() })
}

// addJobsIn explains a suspension by the jobs that filled it, from the last to the first.
func (e *Explainer) addJobsIn(wait timeline.Interval) {
	reach := e.Slack + reachOf(wait.Duration())
	for range maxJobs {
		j, ok := e.jobResuming(wait, reach)
		if !ok {
			return
		}
		if j.isTimer {
			e.found = append(e.found, lane.Piece{Interval: timeline.Interval{From: wait.From, To: j.From}, Park: record.ParkSleep, Timeout: true, Rule: timerThreadFired})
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
		if thread := e.Process.Thread(run.TID()); thread != nil && thread != e.Actor.Thread && mayBeWorker(thread) {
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
		if lead := j.From.Sub(wait.From).Abs(); lead <= reach && lead+wait.To.Sub(j.To).Abs() < misfit && !j.isTimer && e.isWokenForJob(&j) {
			best, found, misfit = j, true, lead+wait.To.Sub(j.To).Abs()
		}
		if last.worker == nil && (j.wasBusy && wait.To.Sub(j.To) <= maxEpilogue || e.resumes(j.worker, window)) {
			last = j
		}
	}
	if !found {
		return last, last.worker != nil
	}
	return best, true
}

func mayBeWorker(thread *timeline.Thread) bool {
	return !thread.UsesEpoll && !lane.RunsTasks(thread) && registry.RoleOf(thread) == runtimes.RunsProgram
}

// isWokenForJob reports whether a thread that runs requests woke the worker for a job.
func (e *Explainer) isWokenForJob(j *job) bool {
	for p := range lane.PiecesOf(j.worker, before(j.From, time.Microsecond)) {
		if waker := wakerOf(&p).Thread; waker != nil {
			return waker == e.Actor.Thread || waker.UsesEpoll || lane.RunsTasks(waker)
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
func (e *Explainer) jobEndingAt(worker *timeline.Thread, end, earliest record.Time) (job, bool) {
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
		case p.IsSum():
			return job{}, false
		case p.From > end:
		case isIdle(&p, e.Actor), p.IsOnFutex() && p.From <= earliest.Add(2*lane.HandOff) && begin.Contains(blockedUntil(&p)) && wakerOf(&p).Thread != nil:
			return since(p.To), true
		case isTimerWait(&p):
			j := since(p.To)
			j.isTimer = true
			return j, isRecent
		case i == 0: // the pool started the thread for this job
			return since(p.From), true
		case isRecent:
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
	return isRequester(wakerOf(p).Thread, requester, p.To)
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
	return (w.Runnable().Sub(w.Start()) - maxLockWait + time.Millisecond).Abs() < time.Millisecond/2
}

// endsSpan reports whether a piece is a worker's long wait, which ended just before another request did. A signal to a
// thread that is awake is not on record.
func (e *Explainer) endsSpan(wait *lane.Piece) bool {
	if e.Others == nil || !wait.IsBlocked() || wait.Duration() < lane.SlowHandOff {
		return false
	}
	for s := range e.Others.EndingIn(timeline.Interval{From: wait.To.Add(-maxSlack), To: wait.To.Add(reachOf(wait.Duration()))}) {
		if !s.IsClient && s.From <= wait.From && s.Trace != e.Trace {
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
