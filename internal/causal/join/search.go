package join

import (
	"math"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxDutySlices bounds the runs and waits, on either side of a moment, by which a thread's duty is measured.
const maxDutySlices = 32

// candidate is an actor that may have run a span.
type candidate struct {
	lane.Actor
	odds float64
	// shift is the least by which the span must be moved to fit the actor.
	shift time.Duration
	// absence is why a task was off its thread for most of the span.
	absence record.Park
	// isSummed is set if, at an end of the span, only a sum says that the thread may have run. Threads that work
	// together wake at about the same times, so the odds alone do not choose such a candidate over another.
	isSummed bool
	evidence
}

// search finds the actors that were on a CPU at both ends of one span.
type search struct {
	span *Span
	// view is the span as runtimes see it, with its interval in kernel time.
	view  runtimes.Span
	slack time.Duration

	// runtimes are those of process, which is the last one that was considered.
	process  *timeline.Process
	runtimes registry.Set

	atStart, atEnd, readers []lane.Actor
	candidates              []candidate
	// missedOdds are those that none of the candidates ran the span.
	missedOdds    float64
	ranAtBothEnds bool
	// startUnseen is set if the span began before the probes followed its process.
	startUnseen bool
}

// around is where the true moment of a span's start or end can lie.
func around(t record.Time, slack time.Duration) timeline.Interval {
	return timeline.Interval{From: t.Add(-clockTolerance), To: t.Add(clockTolerance + slack)}
}

func (s *search) begin(span *Span, during timeline.Interval, missing timeline.Detail) {
	s.span, s.slack = span, span.slack()
	s.view.Interval, s.view.Missing = during, missing
	s.view.IsServer, s.view.IsClient = span.Kind == Server, span.Kind == Client
	s.view.ThreadID, s.view.ThreadName = span.ThreadID, span.ThreadName.String()
	s.candidates, s.missedOdds, s.ranAtBothEnds, s.startUnseen = s.candidates[:0], 0, false, false
}

func (s *search) release() {
	clear(s.atStart[:cap(s.atStart)])
	clear(s.atEnd[:cap(s.atEnd)])
	clear(s.readers[:cap(s.readers)])
	clear(s.candidates[:cap(s.candidates)])
	s.span, s.view, s.process = nil, runtimes.Span{}, nil
}

// runtimesOf returns those of one of the sender's processes. The result is good until the next call.
func (s *search) runtimesOf(p *timeline.Process) *registry.Set {
	if p != s.process {
		s.process, s.runtimes = p, registry.Of(p, s.view.Language)
	}
	return &s.runtimes
}

// actorsAt appends the process's actors that may have been running at a moment. It also reports whether any of its threads was.
func (s *search) actorsAt(list []lane.Actor, at record.Time) (_ []lane.Actor, running bool) {
	var room [8]*timeline.Thread
	threads, tasks := room[:0], s.runtimes.Tasks
	for run := range s.process.Runs(around(at, s.slack)) {
		if thread := s.process.Thread(run.TID()); thread != nil && !slices.Contains(threads, thread) {
			threads = append(threads, thread)
		}
	}
	isSummed := false
	for thread := range s.process.Summed(at) {
		if tasks != nil && !slices.Contains(threads, thread) {
			threads = append(threads, thread)
		}
		isSummed = true
	}
	for _, thread := range threads {
		if tasks != nil {
			list = lane.TasksOn(list, thread, at)
		} else {
			list = append(list, lane.Actor{Thread: thread})
		}
	}
	if tasks != nil && len(threads) > 0 {
		list = tasks.Unplaced(list, s.process, at)
	}
	return list, len(threads) > 0 || isSummed
}

// consider adds the candidates that a process has.
func (s *search) consider(p *timeline.Process, isOnlyProcess bool) {
	tasks := s.runtimesOf(p).Tasks
	s.view.Missing |= p.Missing(s.view.Interval)
	if task, isNamed := s.runtimes.NamedTask(&s.view, p); isNamed && isOnlyProcess {
		c := candidate{Actor: task, odds: 1, evidence: s.evidenceFor(task)}
		c.method = max(c.method, ByThread)
		s.candidates, s.ranAtBothEnds = append(s.candidates, c), true
		return
	}
	var started, ended bool
	s.atStart, started = s.actorsAt(s.atStart[:0], s.view.From)
	if isOnlyProcess && tasks == nil && s.view.IsServer && s.span.mayMatchRequest() && p.Grain(s.view.From) == 0 && s.addProven() {
		s.ranAtBothEnds = true
		return
	}
	s.atEnd, ended = s.actorsAt(s.atEnd[:0], s.view.To)
	if len(s.atStart) == 0 && s.view.From < max(p.Followed, p.KeptFrom()) {
		s.atStart, started, s.startUnseen = append(s.atStart, s.atEnd...), true, true
	}
	s.ranAtBothEnds = s.ranAtBothEnds || started && ended
	isCoarse := p.Grain(s.view.From) > 0
	if tasks != nil {
		s.missedOdds += tasks.Offer(&s.view, s.atStart, s.atEnd, s)
		if isCoarse {
			s.missedOdds += coarsenedTaskOdds
		}
		return
	}
	if isCoarse {
		s.considerSummed(p)
	}
	lone := len(s.atStart) == 1 && len(s.atEnd) == 1 && len(s.candidates) == 0
	for _, a := range s.atStart {
		for _, b := range s.atEnd {
			odds := 1.0
			if !lone {
				odds = s.runtimes.Prior(&s.view, a.Thread, b.Thread) / math.Sqrt(duty(a.Thread, s.view.From)*duty(b.Thread, s.view.To))
			}
			if !a.Is(b) {
				s.missedOdds += handOverOdds * odds
			} else if !s.Has(a) && registry.RoleOf(a.Thread) == runtimes.RunsProgram {
				s.addThread(candidate{Actor: a, odds: odds})
			}
		}
	}
}

// addProven adds the thread that ran at both ends of the span, if it is the only such thread with more evidence
// than that. No odds could outweigh it, so the other candidates and their odds, which are costly, are not needed.
func (s *search) addProven() bool {
	end := around(s.view.To, s.slack)
	for _, a := range s.atStart {
		if untilRunning(a.Thread, end.From) <= end.Duration() {
			s.addThread(candidate{Actor: a, odds: 1})
		}
	}
	s.candidates, s.missedOdds = slices.DeleteFunc(s.candidates, func(c candidate) bool { return c.method <= ByTiming }), 0
	if len(s.candidates) != 1 {
		s.candidates = s.candidates[:0]
	}
	return len(s.candidates) == 1
}

// considerSummed adds the threads that may have been running at both ends of the span, where at one end or both only a sum says so.
func (s *search) considerSummed(p *timeline.Process) {
	mayRun := func(a lane.Actor, running []lane.Actor, at record.Time) (may, surely bool) {
		_, isSummed := a.Thread.SumAt(at)
		surely = slices.Contains(running, a)
		return surely || isSummed, surely
	}
	for _, at := range [...]record.Time{s.view.From, s.view.To} {
		for thread := range p.Summed(at) {
			a := lane.Actor{Thread: thread}
			mayStart, started := mayRun(a, s.atStart, s.view.From)
			mayEnd, ended := mayRun(a, s.atEnd, s.view.To)
			if !mayStart || !mayEnd || started && ended || s.Has(a) {
				continue
			}
			odds := s.runtimes.Prior(&s.view, thread, thread) / math.Sqrt(duty(thread, s.view.From)*duty(thread, s.view.To))
			s.missedOdds += handOverOdds * odds
			s.addThread(candidate{Actor: a, odds: odds, isSummed: true})
		}
	}
}

// Has reports whether an actor is a candidate already.
func (s *search) Has(a lane.Actor) bool {
	for i := range s.candidates {
		if s.candidates[i].Is(a) {
			return true
		}
	}
	return false
}

// Add takes a task that a runtime offers.
func (s *search) Add(offered runtimes.Candidate) {
	c := candidate{Actor: offered.Actor, odds: offered.Odds, absence: offered.Absence, evidence: s.evidenceFor(offered.Actor)}
	if !offered.NeedsRequest || c.inbound != 0 {
		s.candidates = append(s.candidates, c)
	}
}

func (s *search) addThread(c candidate) {
	c.evidence = s.evidenceFor(c.Actor)
	if s.slack > 0 && !s.startUnseen {
		var fits bool
		if c.shift, fits = s.shiftFor(c.Thread, c.evidence); !fits {
			return
		}
	}
	if s.runtimes.HidesTask(&s.view, c.Thread) {
		s.missedOdds += c.odds
		return
	}
	s.candidates = append(s.candidates, c)
}

// duty is the share of the time around a moment that a thread was on a CPU, or in a sum may have been.
// A thread that rarely runs is unlikely to be running at both ends of a span by chance.
func duty(thread *timeline.Thread, at record.Time) float64 {
	list := thread.Slices()
	middle, window := list.Search(at), timeline.Around(at, dutyReach)
	var running, all time.Duration
	for i := max(0, middle-maxDutySlices); i < min(list.Len(), middle+maxDutySlices); i++ {
		slice := list.At(i)
		part := timeline.Of(slice).Clip(window).Duration()
		all += part
		if slice.Type() != record.TypeWait {
			running += part
		}
	}
	return max(minDuty, float64(running)/float64(all+1))
}

// shiftFor returns the least shift, within the slack, that puts both ends of the
// span on the thread's runs and after the socket calls that must precede them.
func (s *search) shiftFor(thread *timeline.Thread, e evidence) (time.Duration, bool) {
	shift := time.Duration(0)
	if e.inbound != 0 {
		shift = max(0, e.received.Sub(s.view.From))
		if s.runtimes.EndsSpansAfterReply {
			shift = max(shift, s.lastReply(thread, e.inbound).Sub(s.view.To))
		}
	}
	hasExactDuration := !isCoarse(s.span.End)
	for shift <= s.slack+clockTolerance {
		wait := untilRunning(thread, s.view.From.Add(shift))
		if hasExactDuration {
			wait = max(wait, untilRunning(thread, s.view.To.Add(shift)))
		}
		if wait <= clockTolerance {
			return shift, true
		}
		shift += wait
	}
	return 0, false
}

// untilRunning is how long after a moment a thread may next be on a CPU. It is an hour if the thread never is.
func untilRunning(thread *timeline.Thread, at record.Time) time.Duration {
	list := thread.Slices()
	for i := list.Search(at); i < list.Len(); i++ {
		if slice := list.At(i); slice.Type() != record.TypeWait {
			return max(0, slice.Start().Sub(at))
		}
	}
	return time.Hour
}

// choose fills in the match if one candidate stands out, and otherwise leaves the candidates in it.
func (s *search) choose(m *Match) {
	if len(s.candidates) == 0 {
		return
	}
	best, total := &s.candidates[0], s.missedOdds
	for i := range s.candidates {
		c := &s.candidates[i]
		total += c.odds
		if c.outweighs(best.evidence) || !best.outweighs(c.evidence) && c.odds > best.odds {
			best = c
		}
	}
	share := best.odds / total
	if best.method > ByTiming {
		share = 1
	} else if best.isSummed && len(s.candidates) > 1 {
		share = 0
	}
	if s.startUnseen {
		share *= unseenStartConfidence
	}
	if share < minShareOfOdds {
		m.undecided = slices.Clone(s.candidates)
		return
	}
	m.take(*best, min(share, maxConfidence), s.slack)
}

func (m *Match) take(c candidate, confidence float64, slack time.Duration) {
	m.Method, m.Confidence, m.Actor, m.Process = c.method, confidence, c.Actor, c.Thread.Process
	m.From, m.To, m.slack = m.From.Add(c.shift), m.To.Add(c.shift), max(0, slack-c.shift)
	m.inbound, m.request, m.undecided, m.Reason = c.inbound, c.request, nil, ""
}
