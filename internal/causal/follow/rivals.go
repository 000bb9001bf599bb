package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A task that uses up a CPU quota or a disk is a culprit of the waits for those. The waiter does not
// wait for anything that the task does, so the chain does not go on into it.

// quotaRival returns who spent the quota for which a thread was throttled: another
// process, which the probes name, or a thread of the same process that ran much longer.
func (p *Path) quotaRival(s *Step) record.Party {
	if s.Culprit != (record.Party{}) || registry.TasksOf(s.Thread.Process) != nil { // threads that share tasks are not rivals
		return s.Culprit
	}
	before := timeline.Interval{From: s.Wait.Start().Add(-quotaPeriod), To: s.Wait.Start()}
	ran := s.Thread.Process.TimesOnCPU(before)
	p.Work += len(ran) + s.Thread.Slices().Count(before)
	busiest, longest := s.Thread.Process.Busiest(ran)
	if busiest == nil || longest <= minRivalFactor*ran[s.Thread.TID] {
		return record.Party{}
	}
	return busiest.Party()
}

// diskRival returns the other process that filled a device's queue during a wait:
// its requests were in flight for much of the wait, and moved many more bytes than the
// waiter's own.
func (p *Path) diskRival(s *Step) (nobody record.Party) {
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
			own += b.Bytes()
			if b.ByKernelThread() && s.To.Sub(b.Start()) < rule.Part(maxQueuedShare, s.Duration()) {
				return nobody
			}
			continue
		}
		other += b.Bytes()
		owners.add(owner, time.Duration(b.Bytes()))
		busy += timeline.Of(b.Record).Clip(timeline.Interval{From: covered, To: s.To}).Duration()
		covered = b.End()
	}
	if other <= minRivalFactor*own || busy < rule.Part(minDiskBusyShare, s.Duration()) {
		return nobody
	}
	// The owners are weighed by bytes. Doubling the total asks twice the usual share of the winner.
	return owners.top(2*time.Duration(other), sameProgram)
}

func ownerOf(t *timeline.Timeline, b record.Block) record.Party {
	if thread := t.Thread(b.PID(), b.TID(), b.End()); thread != nil {
		return thread.Party()
	}
	owner, _ := b.Owner()
	return owner
}

// deviceOf returns the block device that a step waited for, or "". The probes note it for waits of a millisecond or more.
func deviceOf(s *Step) string {
	stalls := s.Thread.Stalls()
	for i := stalls.Search(s.Wait.End()); i < stalls.Len() && stalls.Time(i) == s.Wait.End(); i++ {
		if stall := (record.Stall{Record: stalls.At(i)}); stall.Kind() == record.OnDevice {
			return stall.Device()
		}
	}
	return ""
}
