package follow

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// inherit lets the children on a span's critical path explain what the kernel's
// evidence does not: time with no cause, and waits that could not be followed,
// such as a task's wait for a group of others.
func (p *Path) inherit(span Span) {
	p.children = p.spans.appendChildren(p.children[:0], span)
	if len(p.children) == 0 {
		return
	}
	own := len(p.Account.Entries)
	unexplained := p.Account.Causes[cause.Unknown]
	for _, c := range p.critical(span, p.children) {
		p.Work += own
		if len(c.Chain) == 0 || p.Work > 2*maxWork {
			continue
		}
		free := c.Clip(span.Interval).Duration()
		for i := range own {
			s := &p.Steps[i]
			shared := s.Clip(c.Interval)
			if shared.Duration() == 0 {
				continue
			}
			part := time.Duration(float64(s.Time) * float64(shared.Duration()) / float64(s.Duration()))
			free -= part
			if s.Cause.AwaitsSpan() && s.IsWait && s.below < rule.Part(maxFollowedShare, s.Time) {
				p.adopt(&c, span, i, shared, min(part, s.Time-s.below))
			}
		}
		explained := p.adopt(&c, span, -1, c.Clip(span.Interval), min(free, unexplained))
		unexplained -= explained
		p.Account.Attribute(c.Chain[0].Cause.State(), explained)
	}
}

// ChildLinks yields the first link of each verdict that was written on a child of the span in a process.
func (p *Path) ChildLinks(pid record.PID) iter.Seq[*Link] {
	return func(yield func(*Link) bool) {
		for i := range p.children {
			if c := &p.children[i]; c.IsWritten && len(c.Chain) > 0 && c.actor.pid == pid && !yield(&c.Chain[0]) {
				return
			}
		}
	}
}

// critical returns the children for which a span waited, latest first: each is the last to end
// before the next began, and was followed at once by that next one, the span's end or a run of the span.
func (p *Path) critical(span Span, children []child) (path []child) {
	const slack = runtimes.MaxSlack
	slices.SortFunc(children, func(a, b child) int { return cmp.Compare(b.To, a.To) })
	cursor := span.To
	for _, c := range children {
		if c.To > cursor.Add(slack) || c.To <= span.From {
			continue
		}
		soon := timeline.Interval{From: c.To.Add(-slack), To: c.To.Add(max(2*slack, rule.Part(maxResumeShare, c.Duration())))}
		p.Work += len(p.Account.Entries)
		if p.Work > 2*maxWork {
			break
		}
		if soon.To >= cursor || slices.ContainsFunc(p.Account.Entries, func(e account.Entry) bool { return !e.IsWait && e.Overlaps(soon) }) {
			path, cursor = append(path, c), c.From
		}
	}
	return path
}

// adopt puts a child's chain under a step, or under the span itself, scaled to the
// time that they share. It returns how much of that the chain explains.
func (p *Path) adopt(c *child, span Span, parent int, during timeline.Interval, shared time.Duration) (explained time.Duration) {
	if shared <= 0 {
		return 0
	}
	chain, depth, doubt := c.Chain, 0, 1-c.Confidence
	if parent >= 0 {
		s := &p.Steps[parent]
		depth, doubt = 1, max(doubt, s.Doubt)
		// The first link of a client span, or of a span on the same actor, is the same wait that its parent had.
		actor := keyOf(span.Actor)
		if s.Cause == chain[0].Cause && (c.actor == actor || s.Cause == cause.NetPeer && c.actor.pid == actor.pid) {
			s.inherited, chain = &chain[0], chain[1:]
		} else if c.actor == actor {
			return 0
		} else if s.holder.Thread == nil {
			s.Culprit = c.culprit.Party
		}
	}
	scale := min(1, float64(shared)/float64(max(1, c.Duration())))
	for n := range chain[:min(len(chain), MaxDepth-depth)] {
		link := &chain[n]
		step := Step{Parent: parent, Depth: depth + n, Edge: link.Edge, inherited: link}
		step.Entry = account.Entry{Interval: link.Clip(during), Cause: link.Cause, Doubt: doubt, IsWait: link.Count > 0}
		step.Time = min(time.Duration(float64(link.Time)*scale), step.Duration())
		if parent >= 0 {
			step.Time = min(step.Time, p.Steps[parent].Time-p.Steps[parent].below)
		}
		if step.Time <= 0 {
			break
		}
		if n == 0 {
			step.Edge, explained = Child, step.Time
		}
		if parent >= 0 {
			p.Steps[parent].below += step.Time
		}
		parent, during, p.Steps = len(p.Steps), step.Interval, append(p.Steps, step)
	}
	return explained
}
