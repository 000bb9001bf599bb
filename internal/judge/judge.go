// Package judge names the cause that explains most of a span, and says how sure
// that is.
package judge

import (
	"math"
	"time"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/record"
)

// LeastConfidence is that below which the root cause is unknown.
const LeastConfidence = 0.5

// Verdict is the answer for one span.
type Verdict struct {
	Cause      cause.Cause
	Impact     time.Duration
	Confidence float64
	Summary    string
	Evidence
}

// Judge gives the verdict on a detailed account. joined is the confidence that
// the account is the span's.
func Judge(a *account.Account, joined float64) Verdict {
	var total [cause.Causes]time.Duration
	var doubted [cause.Causes]float64
	var fromOutside time.Duration
	unexplained := a.Duration
	for i := range a.Entries {
		e := &a.Entries[i]
		total[e.Cause] += e.Time
		doubted[e.Cause] += e.Doubt * float64(e.Time)
		unexplained -= e.Time
		if e.Cause == cause.CPUThrottled || e.Cause == cause.CPUContention && e.Culprit.PID != e.Wait.PID() {
			fromOutside += e.Time
		}
	}
	first, second := twoLargest(&total)
	// Beside one busy neighbour, a thread runs exactly as long as it waits.
	if first == cause.CPUUser && (second == cause.CPUContention || second == cause.CPUThrottled) &&
		min(fromOutside, total[second]) >= total[first]*85/100 {
		first, second = second, first
	}
	v := Verdict{Cause: first, Impact: total[first]}
	if v.Impact > 0 {
		v.Confidence = joined * (1 - doubted[first]/float64(v.Impact)) *
			lead(v.Impact, total[second]) * despite(v.Impact, unexplained) * sampling(a, first, second)
	}
	v.Confidence = math.Round(v.Confidence*100) / 100
	if v.Confidence < LeastConfidence {
		v.Cause, v.Impact = cause.Unknown, unexplained
	} else {
		v.Evidence = gather(a, func(e *account.Entry) bool { return e.Cause == first })
	}
	v.Summary = summarize(a, &v)
	return v
}

func twoLargest(total *[cause.Causes]time.Duration) (first, second cause.Cause) {
	for c, d := range total {
		if d > total[first] {
			first, second = cause.Cause(c), first
		} else if d > total[second] {
			second = cause.Cause(c)
		}
	}
	return first, second
}

// lead is 1 for a cause a third larger than the next, and 0.8 for a tie.
func lead(first, second time.Duration) float64 {
	return min(1, max(0.8, 0.8+0.8*float64(first-second)/float64(first)))
}

// despite weighs the time that has no cause, any of which may be another's.
func despite(first, unexplained time.Duration) float64 {
	ratio := float64(unexplained) / float64(first)
	if ratio >= 1 {
		return 0.45 / ratio
	}
	return 1 - 0.4*ratio*ratio
}

// sampling weighs a verdict on the CPU that rests on a few ticks. Fault time is
// always sampled, and system time when the syscall probes are off.
func sampling(a *account.Account, first, second cause.Cause) float64 {
	sampled := first == cause.MemoryFault && a.States[cause.Memory] < a.States[cause.System] ||
		!a.Timed && (first == cause.CPUUser || first == cause.CPUSyscall)
	if !sampled {
		return 1
	}
	if second == cause.CPUSyscall && !a.Timed {
		return 0.9 - 0.35/float64(1+a.Ticks) // a storm's user time cannot be told apart
	}
	return 1 - 0.4/float64(1+a.Ticks)
}

// Evidence is what some entries of an account have in common.
type Evidence struct {
	// Count is the number of waits, and Time their sum.
	Count int
	Time  time.Duration
	// Longest is the longest wait; nil if there was none.
	Longest  *account.Entry
	Resource string
	// Culprit is the task that cost most time; its zero value is nobody.
	Culprit          record.Party
	CulpritContainer string
	// CulpritTrace is the trace that the event loop was working for, or zero.
	CulpritTrace [16]byte
	Block        Block
}

// Block sums the block requests that a thread had in flight during its waits.
type Block struct {
	Device          string
	Requests, Bytes int
}
