package join

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// canHold reports whether a process's history is still long enough, and fine enough, to have a span.
func canHold(p *timeline.Process, span timeline.Interval) bool {
	return span.To >= p.KeptFrom() && span.Duration() >= p.Grain(span.To)
}

// whyUnseen says why no process fits a span. It says that the process is not watched only if
// the timeline would have shown a watched one.
func (b *Batch) whyUnseen(who processCandidates, during timeline.Interval) cause.Reason {
	t := b.timeline
	began := func(p *timeline.Process) bool { return p.Started <= during.From.Add(runtimes.MaxSlack) }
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
		} else if during.From < t.Forgotten() {
			return cause.Expired
		}
	case slices.ContainsFunc(who.processes, func(p *timeline.Process) bool {
		return during.From < p.KeptFrom() && p.KeptFrom() > t.Began() || p.Grain(during.From) > 0
	}):
		return cause.Expired
	case slices.ContainsFunc(who.processes, func(p *timeline.Process) bool { return began(p) && during.From < p.Followed }):
		return cause.NoProbes // the probes did not follow it yet
	}
	return cause.NotWatched
}

// isThinned reports whether a candidate process's short records were left out around either end of a span,
// because the process was not known to send spans.
func (b *Batch) isThinned(who processCandidates, during timeline.Interval) bool {
	if _, shed := b.timeline.Missing(during); shed&(timeline.Untraced|timeline.BusyThreads) == 0 {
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

// maxThinnedRuns bounds the runs that isThinnedAt looks at.
const maxThinnedRuns = 64

func isThinnedAt(p *timeline.Process, at record.Time) bool {
	tasks, left := registry.TasksOf(p), maxThinnedRuns
	for run := range p.Runs(timeline.Around(at, thinningReach)) {
		// A runtime's helper thread can always be thinned out, and runs no span.
		if thread := p.Thread(run.TID()); run.Sparse() && thread != nil && (tasks == nil || tasks.AreRunBy(thread)) {
			return true
		}
		left--
		if left == 0 {
			break
		}
	}
	return false
}
