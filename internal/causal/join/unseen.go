package join

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// whyUnseen says why no process fits a span. Only where the timeline could have shown one is it
// that the process is not watched.
func (b *Batch) whyUnseen(who suspects, during timeline.Interval) cause.Reason {
	t := b.timeline
	began := func(p *timeline.Process) bool { return p.Started <= during.From.Add(time.Millisecond) }
	switch {
	case t.HasGap(during):
		return cause.Gap
	case len(who.processes) == 0:
		// A process or a connection whose record was lost stays unknown until it is announced again.
		recently := timeline.Interval{From: t.Covered().To.Add(-timeline.AnnounceEvery), To: t.Covered().To}
		if _, shed := t.Missing(recently); shed&timeline.Sockets != 0 {
			return cause.Shed
		} else if t.HasGap(recently) {
			return cause.Gap
		}
	case during.From < t.Covered().From && t.Covered().From > t.Began():
		return cause.Expired
	case slices.ContainsFunc(who.processes, func(p *timeline.Process) bool { return began(p) && during.From < p.Followed }):
		return cause.NoProbes // they were not yet on it
	}
	return cause.NotWatched
}

// isThinned reports whether a suspect's short records were left out round either end of a span,
// because it was not known to send spans.
func (b *Batch) isThinned(who suspects, during timeline.Interval) bool {
	if _, shed := b.timeline.Missing(during); shed&timeline.Untraced == 0 {
		return false
	}
	for _, p := range who.processes {
		if isThinnedAt(p, during.From) || isThinnedAt(p, during.To) {
			if !slices.Contains(b.Thinned, p) {
				b.Thinned = append(b.Thinned, p)
			}
			return true
		}
	}
	return false
}

func isThinnedAt(p *timeline.Process, at record.Time) bool {
	const reach, most = 20 * time.Millisecond, 64
	n := 0
	for run := range p.Runs(timeline.Interval{From: at.Add(-reach), To: at.Add(reach)}) {
		if n++; n > most {
			break
		}
		// Go's sysmon is always thinned out, and runs no goroutine.
		if thread := p.Thread(run.TID()); run.Sparse() && thread != nil && (!p.IsGo || thread.Sightings().Len() > 0) {
			return true
		}
	}
	return false
}
