package sampler

import (
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxDoubt is the doubt above which a stretch gets no stacks: a wrong stack is worse than none.
	maxDoubt = 0.3
	// MaxPerSpan bounds the stacks of a span. The rest are summed under profile.Others.
	MaxPerSpan = 128
	// enoughWaits sampled waits are taken as typical of their cause, however small a share of its
	// time they are.
	enoughWaits = 8
)

// Claim lists the stretches of time that were one span's own. It holds no reference to the
// timeline.
type Claim struct {
	goroutine uint64
	stretches []stretch
	// wait is the first link of the verdict.
	wait cause.Cause
}

type stretch struct {
	timeline.Interval
	by    actor
	time  time.Duration
	cause cause.Cause
	// began is when the thread left its CPU, for a wait in the kernel.
	began  record.Time
	isWait bool
}

// ClaimOf makes a span's Claim from its detailed account, its actor, and the first link of its
// verdict.
func ClaimOf(a *account.Account, by lane.Actor, wait cause.Cause) Claim {
	c := Claim{goroutine: uint64(by.Task), wait: wait}
	for i := range a.Entries {
		e := &a.Entries[i]
		s := stretch{Interval: e.Interval, time: e.Time, cause: e.Cause, isWait: e.IsWait}
		s.by = actor{pid: uint32(by.Thread.Process.PID), goroutine: c.goroutine}
		if e.Wait.Record != nil {
			s.began = e.Wait.Start()
		}
		switch state := e.Cause.State(); {
		case e.Doubt > maxDoubt, state == cause.RunQueue, state == cause.Throttled:
			continue
		case e.IsWait && s.began == 0 && (c.goroutine == 0 || state == cause.Runtime):
			continue // an event loop was working for other requests, or the goroutine was only waiting its turn
		case c.goroutine == 0 && e.Thread == nil:
			continue
		case c.goroutine == 0:
			s.by.tid = uint32(e.Thread.TID)
		}
		c.add(s)
	}
	return c
}

// add appends a stretch. It merges consecutive runs, and the entries into which one run was cut.
func (c *Claim) add(s stretch) {
	if !s.isWait && (s.cause == cause.CPUSyscall || s.cause == cause.MemoryFault) {
		s.cause = cause.CPUUser // the stack tells these apart
	}
	if n := len(c.stretches); n > 0 && !s.isWait {
		if last := &c.stretches[n-1]; !last.isWait && last.by == s.by && (s.From < last.To && s.To == last.To || s.From == last.To && s.cause == last.cause) {
			last.To, last.time = s.To, last.time+s.time
			return
		}
	}
	c.stretches = append(c.stretches, s)
}

// Answer is a span's own profile.
type Answer struct {
	Samples []profile.Sample
	// Stack is where the span spent most of the time of its verdict's first link, or nil. Time is
	// how much it spent there.
	Stack []string
	Time  time.Duration
}

// Resolve answers each claim, or returns nil if that takes too long. The caller must not change the claims afterwards.
func (s *Sampler) Resolve(request context.Context, claims []Claim) []Answer {
	ctx, cancel := context.WithTimeout(request, s.options.timeout())
	defer cancel()
	answers := make([]Answer, len(claims))
	if !s.do(ctx, func() {
		for i := 0; i < len(claims) && ctx.Err() == nil; i++ {
			answers[i] = s.answer(&claims[i])
		}
	}) || ctx.Err() != nil {
		return nil
	}
	return answers
}

// within lists the samples that were taken in a stretch.
func (r *reader) within(s *stretch) (found []*sample) {
	during, kind := s.Interval, profile.CPU
	if s.isWait {
		kind = profile.OffCPU
		if s.began != 0 {
			during = timeline.Interval{From: s.began, To: s.began + 1}
		}
	}
	for _, g := range []*generation{r.old, r.young} {
		list := g.samples[s.by]
		for _, taken := range list[sort.Search(len(list), func(i int) bool { return list[i].time >= during.From }):] {
			if taken.time >= during.To {
				break
			} else if taken.kind == kind && taken.isParked == (s.isWait && s.began == 0) {
				found = append(found, taken)
			}
		}
	}
	return found
}

func (r *reader) answer(c *Claim) Answer {
	var own profile.Profile
	var onCPU []profile.Sample
	var ran, waited, seen time.Duration
	waits := 0
	for i := range c.stretches {
		s := &c.stretches[i]
		found := r.within(s)
		var caught time.Duration
		for n, taken := range found {
			share := s.shareOf(taken, len(found) == 1, n == len(found)-1)
			caught += share
			if s.isWait && share == 0 {
				continue
			}
			named := taken.named(sum{1, int64(share)})
			named.Cause, named.Time = causeOf(s, named.Stack), max(named.Time, int64(s.From))
			if s.isWait {
				own.Add(named, MaxPerSpan/2)
			} else {
				onCPU = append(onCPU, named)
			}
		}
		if !s.isWait {
			ran += s.time
		} else if s.cause == c.wait {
			waited += s.time
			if caught > 0 {
				seen, waits = seen+caught, waits+1
			}
		}
	}
	// The timeline knows how long the span ran, and the samples only where. So the samples share
	// that time equally.
	for _, s := range onCPU {
		s.Value = int64(ran) / int64(len(onCPU))
		own.Add(s, MaxPerSpan)
	}
	// A wait for a CPU has no stack of its own: it can strike wherever the span runs.
	anywhere := c.wait.State() == cause.RunQueue || c.wait.State() == cause.Throttled
	sure := 2*seen >= waited || waits >= enoughWaits
	stack, value := profile.Heaviest(slices.DeleteFunc(slices.Clone(own.Samples), func(s profile.Sample) bool {
		return !sure || c.wait == cause.Unknown || slices.Equal(s.Stack, []string{profile.Others}) || s.Cause != c.wait && (!anywhere || s.Kind != profile.CPU)
	}))
	return Answer{own.Samples, stack, time.Duration(value)}
}

// shareOf returns the part of a wait that was surely spent under one of its samples. What the
// timeline sees as one wait of a goroutine may have been several, except for a sleep, which ends
// only when it is due.
func (s *stretch) shareOf(taken *sample, only, last bool) time.Duration {
	switch {
	case !taken.isParked, only && s.cause == cause.Sleep:
		return s.time
	case taken.until == 0:
		return 0
	case last && s.To.Sub(taken.until) < time.Millisecond:
		return min(s.time, s.To.Sub(taken.time))
	}
	return min(s.time, min(taken.until, s.To).Sub(taken.time))
}

func causeOf(s *stretch, stack []string) cause.Cause {
	switch {
	case s.isWait || s.cause == cause.RuntimeGC:
		return s.cause
	case len(stack) == 0 || !strings.HasSuffix(stack[len(stack)-1], profile.Kernel):
		return cause.CPUUser
	case s.cause != cause.CPUUser:
		return s.cause
	}
	// The outermost kernel frame shows how the thread entered the kernel.
	entry := stack[slices.IndexFunc(stack, func(name string) bool { return strings.HasSuffix(name, profile.Kernel) })]
	if strings.Contains(entry, "page_fault") || slices.Contains(stack, "do_mem_abort"+profile.Kernel) {
		return cause.MemoryFault
	} else if strings.HasPrefix(entry, "asm_") || strings.Contains(entry, "_irq") {
		return cause.CPUUser // an interrupt
	}
	return cause.CPUSyscall
}
