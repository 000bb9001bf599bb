package calls

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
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
		if j, ok := e.jobEndingAt(wakerOf(p).Thread, wait.To, wait.From, true); ok && j.wasBusy && !servesIn(j.worker, around) {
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
		if c := &e.clients[i]; e.usesWorkers() && ranOnWorker(c) && len(e.found) < maxJobSlices {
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
	if j, ok := e.jobGoingOn(wait, reach); ok {
		e.addJob(&j, wait)
		return
	}
	for range maxJobs {
		j, ok := e.jobResuming(wait, reach)
		if !ok {
			return
		}
		if j.isTimer {
			e.found = append(e.found, lane.Piece{Interval: timeline.Interval{From: wait.From, To: j.From}, Park: record.ParkSleep, Timeout: true, Rule: timerThreadFired})
			return
		}
		e.addJob(&j, wait)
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

func (e *Explainer) addJob(j *job, wait timeline.Interval) {
	for p := range lane.PiecesOf(j.worker, j.Clip(wait)) {
		p.Rule = workersJob
		e.found = append(e.found, p)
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
	// If a worker goes on to make one of the request's calls, the wait was for that worker.
	for next := range e.piecesIn(timeline.Interval{From: wait.To, To: wait.To.Add(lane.HandOff)}) {
		if next.Slice != nil && next.Thread != e.Actor.Thread && mayBeWorker(next.Thread) {
			return e.jobEndingAt(next.Thread, next.From, wait.From, false)
		}
	}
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
		j, ok := e.jobEndingAt(x.worker, x.at, wait.From, true)
		if !ok || servesIn(j.worker, j.Interval) {
			continue
		}
		if lead := j.From.Sub(wait.From).Abs(); lead <= reach && lead+wait.To.Sub(j.To).Abs() < misfit && !j.isTimer && e.isWokenForJob(&j) {
			best, found, misfit = j, true, lead+wait.To.Sub(j.To).Abs()
		}
		if last.worker == nil && (j.wasBusy && j.Duration() >= minWait && wait.To.Sub(j.To) <= maxEpilogue || e.resumes(j.worker, window)) {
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
	for p := range lane.PiecesOf(j.worker, before(j.From, instant)) {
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
