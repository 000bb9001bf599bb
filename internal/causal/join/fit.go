package join

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// tolerance covers clocks that count microseconds, and our own mapping.
	tolerance = 3 * time.Microsecond
	// handedOver is how often, before any evidence, a span ends on another thread
	// than it began on.
	handedOver = 0.04
	// convincing is the least share of the odds with which a candidate is taken.
	convincing = 0.75
)

type candidate struct {
	lane.Actor
	odds float64
	// shift is the least by which the span must be moved to fit the actor.
	shift time.Duration
	// absence is why a goroutine was away for most of the span.
	absence record.Park
	evidence
}

// fit finds the actors that were on a CPU at both ends of one span.
type fit struct {
	span     *Span
	during   timeline.Interval
	language string
	slack    time.Duration

	atStart, atEnd []lane.Actor
	candidates     []candidate
	// handOver is the odds that none of the candidates ran the span.
	handOver      float64
	ranAtBothEnds bool
	seesQueues    bool
	blind         bool // the span began before its process came into view
}

func around(t record.Time, slack time.Duration) timeline.Interval {
	return timeline.Interval{From: t.Add(-tolerance), To: t.Add(tolerance + slack)}
}

func (f *fit) begin(s *Span, during timeline.Interval, language string) {
	f.span, f.during, f.language = s, during, language
	f.slack, f.handOver, f.ranAtBothEnds, f.blind = s.slack(), 0, false, false
	f.candidates = f.candidates[:0]
}

func (f *fit) release() {
	clear(f.atStart[:cap(f.atStart)])
	clear(f.atEnd[:cap(f.atEnd)])
	clear(f.candidates[:cap(f.candidates)])
	f.span = nil
}

// actorsAt also reports whether any thread of the process was on a CPU.
func actorsAt(list []lane.Actor, p *timeline.Process, at record.Time, slack time.Duration) (_ []lane.Actor, running bool) {
	var room [8]*timeline.Thread
	threads := room[:0]
	for run := range p.Runs(around(at, slack)) {
		if thread := p.Thread(run.TID()); thread != nil && !slices.Contains(threads, thread) {
			threads = append(threads, thread)
		}
	}
	for _, thread := range threads {
		if p.IsGo {
			list = lane.GoroutinesAt(list, thread, at)
		} else {
			list = append(list, lane.Actor{Thread: thread})
		}
	}
	if p.IsGo && len(threads) > 0 {
		list = lane.PassersAt(list, p, at)
	}
	return list, len(threads) > 0
}

func (f *fit) consider(p *timeline.Process) {
	var started, ended bool
	f.atStart, started = actorsAt(f.atStart[:0], p, f.during.From, f.slack)
	f.atEnd, ended = actorsAt(f.atEnd[:0], p, f.during.To, f.slack)
	if len(f.atStart) == 0 && f.during.From < max(p.Followed, p.Timeline().Covered().From) {
		f.atStart, started, f.blind = append(f.atStart, f.atEnd...), true, true
	}
	f.ranAtBothEnds = f.ranAtBothEnds || started && ended
	if p.IsGo {
		f.considerGoroutines()
		return
	}
	lone := len(f.atStart) == 1 && len(f.atEnd) == 1 && len(f.candidates) == 0
	for _, a := range f.atStart {
		for _, b := range f.atEnd {
			odds := 1.0
			if !lone {
				odds = f.prior(a, b) / math.Sqrt(duty(a, f.during.From)*duty(b, f.during.To))
			}
			if !a.Is(b) {
				f.handOver += handedOver * odds
			} else if !slices.ContainsFunc(f.candidates, func(c candidate) bool { return c.Is(a) }) {
				f.add(a, odds)
			}
		}
	}
}

func (f *fit) add(a lane.Actor, odds float64) {
	c := candidate{Actor: a, odds: odds, evidence: f.evidenceFor(a)}
	if f.slack > 0 && !f.blind {
		var fits bool
		if c.shift, fits = f.shiftFor(a.Thread, c.evidence); !fits {
			return
		}
	}
	if f.isCarrier(a.Thread) {
		f.handOver += odds
		return
	}
	f.candidates = append(f.candidates, c)
}

// isCarrier reports whether a thread runs the span for a Java virtual thread. A
// carrier runs many, and its own waits are none of theirs. The agent reports the
// virtual thread's name, which is empty unless it was given one.
func (f *fit) isCarrier(thread *timeline.Thread) bool {
	const pool = "ForkJoinPool-"
	return strings.HasPrefix(thread.Name, pool) && !strings.HasPrefix(f.span.ThreadName, pool) ||
		f.language == "java" && f.span.ThreadID != 0 && f.span.ThreadName == ""
}

// prior favours the thread on which a runtime runs its users' code.
func (f *fit) prior(a, b lane.Actor) float64 {
	isMain := func(a lane.Actor) bool { return record.PID(a.Thread.TID) == a.Thread.Process.PID }
	if f.language == "nodejs" && (!isMain(a) || !isMain(b)) || a.Thread.IsHotSpots() || b.Thread.IsHotSpots() {
		return 0.002
	}
	return f.byName(a.Thread) * f.byName(b.Thread)
}

// byName favours the thread that a Java span names. The kernel has the first 15
// bytes of its name, but calls the main thread as it does the launcher's.
func (f *fit) byName(thread *timeline.Thread) float64 {
	name := f.span.ThreadName
	if f.language != "java" || name == "" {
		return 1
	}
	if launcher := thread.Process.Thread(record.TID(thread.Process.PID)); name == "main" && launcher != nil {
		name = launcher.Name
	}
	if thread.Name == name[:min(15, len(name))] {
		return 30
	}
	return 1
}

// duty is how much of the time around a moment the actor's thread was on a CPU.
// One that is seldom there is unlikely to be there by chance.
func duty(a lane.Actor, at record.Time) float64 {
	const reach, most, least = 10 * time.Millisecond, 32, 0.01
	list := a.Thread.Slices()
	middle := list.Search(at)
	window := timeline.Interval{From: at.Add(-reach), To: at.Add(reach)}
	var running, all time.Duration
	for i := max(0, middle-most); i < min(list.Len(), middle+most); i++ {
		slice := list.At(i)
		part := timeline.Of(slice).Clip(window).Duration()
		if all += part; slice.Type() == record.TypeRun {
			running += part
		}
	}
	return max(least, float64(running)/float64(all+1))
}

// shiftFor returns the least shift, within the slack, that puts both ends of the
// span on the thread's runs and after the socket calls that must precede them.
func (f *fit) shiftFor(thread *timeline.Thread, e evidence) (time.Duration, bool) {
	shift := time.Duration(0)
	if e.inbound != 0 {
		shift = max(0, e.received.Sub(f.during.From), f.lastAnswer(thread, e.inbound).Sub(f.during.To))
	}
	exact := f.span.End%int64(time.Millisecond) != 0 // else the ends were cut apart
	for shift <= f.slack+tolerance {
		wait := untilRunning(thread, f.during.From.Add(shift))
		if exact {
			wait = max(wait, untilRunning(thread, f.during.To.Add(shift)))
		}
		if wait <= tolerance {
			return shift, true
		}
		shift += wait
	}
	return 0, false
}

func untilRunning(thread *timeline.Thread, at record.Time) time.Duration {
	list := thread.Slices()
	for i := list.Search(at); i < list.Len(); i++ {
		if slice := list.At(i); slice.Type() == record.TypeRun {
			return max(0, slice.Start().Sub(at))
		}
	}
	return time.Hour
}

// choose fills in the match, if one candidate stands out.
func (f *fit) choose(m *Match) {
	if len(f.candidates) == 0 {
		return
	}
	best, total := &f.candidates[0], f.handOver
	for i := range f.candidates {
		c := &f.candidates[i]
		total += c.odds
		if c.outweighs(best.evidence) || !best.outweighs(c.evidence) && c.odds > best.odds {
			best = c
		}
	}
	confidence := best.odds / total
	if best.method > ByTiming {
		confidence = 1
	}
	if f.blind {
		confidence *= 0.85
	}
	if confidence < convincing {
		m.rivals = slices.Clone(f.candidates)
		return
	}
	m.take(*best, min(confidence, 0.99), f.slack)
}

func (m *Match) take(c candidate, confidence float64, slack time.Duration) {
	m.Method, m.Confidence, m.Actor, m.Process = c.method, confidence, c.Actor, c.Thread.Process
	m.From, m.To, m.slack = m.From.Add(c.shift), m.To.Add(c.shift), max(0, slack-c.shift)
	m.inbound, m.unread, m.rivals, m.Reason = c.inbound, c.unread, nil, ""
}
