package follow

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Those who use up what a thread shares are culprits, and no further link.

// The default period of a CPU quota, which few change.
const quotaPeriod = 100 * time.Millisecond

// spender returns who spent the quota for which a thread was throttled: another
// process, which the probes name, or a thread of its own that ran twice as long.
func (p *Path) spender(s *Step) record.Party {
	if s.Culprit != (record.Party{}) || s.Thread.Process.IsGo {
		return s.Culprit
	}
	before := timeline.Interval{From: s.Wait.Start().Add(-quotaPeriod), To: s.Wait.Start()}
	busiest, most := s.Thread.Process.Busiest(before)
	var own time.Duration
	for run := range s.Thread.Process.Runs(before) {
		if p.Work++; run.TID() == s.Thread.TID {
			own += timeline.Of(run.Record).Clip(before).Duration()
		}
	}
	if busiest == nil || most <= 2*own {
		return record.Party{}
	}
	return busiest.Party()
}

// flooder returns the other process that filled a device's queue during a wait:
// its requests were in flight for half of it, and moved twice the bytes of the
// waiter's own.
func (p *Path) flooder(s *Step) (nobody record.Party) {
	if s.Wait.Record == nil {
		return nobody
	}
	t := p.Account.Timeline
	var (
		owners     tally[record.Party]
		own, other int
		busy       time.Duration
	)
	requests, covered := t.Requests(deviceOf(s)), s.From
	for i := requests.Search(s.From); i < requests.Len() && requests.Time(i) <= s.To && p.Work < maxWork; i++ {
		p.Work++
		b := record.Block{Record: requests.At(i)}
		owner := ownerOf(t, b)
		if owner.PID == s.Wait.PID() {
			// A limit on the waiter's own cgroup holds a request back before the queue,
			// and a kernel thread then submits it.
			if own += b.Bytes(); b.Carried() && 4*s.To.Sub(b.Start()) < s.Duration() {
				return nobody
			}
			continue
		}
		other += b.Bytes()
		owners.add(owner, time.Duration(b.Bytes()))
		busy += timeline.Of(b.Record).Clip(timeline.Interval{From: covered, To: s.To}).Duration()
		covered = b.End()
	}
	if other <= 2*own || 2*busy < s.Duration() {
		return nobody
	}
	return owners.top(2*time.Duration(other), sameProgram)
}

func ownerOf(t *timeline.Timeline, b record.Block) record.Party {
	if thread := t.Thread(b.PID(), b.TID(), b.End()); thread != nil {
		return thread.Party()
	}
	owner, _ := b.Owner()
	return owner
}

// deviceOf returns the one that a wait of a millisecond or more was on, or "".
func deviceOf(s *Step) string {
	stalls := s.Thread.Stalls()
	for i := stalls.Search(s.Wait.End()); i < stalls.Len() && stalls.Time(i) == s.Wait.End(); i++ {
		if stall := (record.Stall{Record: stalls.At(i)}); stall.Kind() == record.OnDevice {
			return stall.Device()
		}
	}
	return ""
}
