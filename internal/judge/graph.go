package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/follow"
	"github.com/underspan/underspan/internal/timeline"
)

// Waits with the same cause that are no further apart than this make one episode.
const episodeGap = time.Millisecond

// Node is a wait of the span's, or a row of like waits, or what somebody did
// during one.
type Node struct {
	follow.Link
	// Parent is the position of the node that it lies in, or -1 for the span.
	Parent, Depth int
	// Critical is set if the causes down to it are those of the verdict's chain.
	Critical bool
}

// Name is the cause, then the syscall where that says more: "disk.sync fsync". Only
// syscalls of the table get into a name, which keeps the names few.
func (n *Node) Name() string {
	if n.Site.Known && n.Cause != cause.Sleep && n.Cause != cause.LockFutex && n.Cause != cause.RuntimeGC {
		return n.Cause.String() + " " + n.Site.Syscall
	}
	return n.Cause.String()
}

// Limits bound a span's graph.
type Limits struct {
	// Least is the least time that a node stands for.
	Least time.Duration
	Nodes int
	// Shown reports a wait that is in the graph of a span inside this one.
	Shown func(cause.Cause, timeline.Interval) bool
}

type episode struct {
	timeline.Interval
	cause cause.Cause
	time  time.Duration
}

// Graph returns the nodes worth showing, each after its parent: the verdict's chain,
// then the longest of the rest.
func Graph(p *follow.Path, v *Verdict, limits Limits) (nodes []Node) {
	for _, ep := range episodes(p, v, limits) {
		if len(nodes) >= limits.Nodes {
			break
		}
		groups := p.Group(func(s *follow.Step) bool { return isShown(s) && s.Cause == ep.cause && ep.Contains(s.From) })
		nodes = grow(nodes, p, groups, v.Chain, limits)
	}
	return nodes
}

// isShown reports whether a step of the span's own can be a node. One that a child
// span told of is in that span's graph.
func isShown(s *follow.Step) bool { return s.IsWait && s.Edge == follow.Own }

// episodes returns the span's own, the most telling first.
func episodes(p *follow.Path, v *Verdict, limits Limits) []episode {
	var list []episode
	var open [cause.Causes]int // one more than the position of the cause's last episode
	var wait episode           // all the waits of the verdict's first link
	for i := range p.Account.Entries {
		s := &p.Steps[i]
		if !isShown(s) {
			continue
		}
		if len(v.Chain) > 0 && s.Cause == v.Chain[0].Cause {
			wait = episode{timeline.Interval{From: cmp.Or(wait.From, s.From), To: s.To}, s.Cause, wait.time + s.Time}
		}
		if at := open[s.Cause] - 1; at >= 0 && s.From.Sub(list[at].To) <= episodeGap {
			list[at].To, list[at].time = s.To, list[at].time+s.Time
			continue
		}
		list = append(list, episode{s.Interval, s.Cause, s.Time})
		open[s.Cause] = len(list)
	}
	list = slices.DeleteFunc(list, func(e episode) bool { return e.time < limits.Least })
	if wait.time >= max(1, limits.Least) && !slices.ContainsFunc(list, func(e episode) bool { return e.cause == wait.cause }) {
		list = append(list, wait) // they are many, small and far apart
	}
	list = slices.DeleteFunc(list, func(e episode) bool { return limits.Shown(e.cause, e.Interval) })
	slices.SortStableFunc(list, func(x, y episode) int { return cmp.Compare(y.time, x.time) })
	if i := slices.IndexFunc(list, func(e episode) bool { return e.cause == wait.cause }); i > 0 {
		first := list[i]
		list = slices.Insert(slices.Delete(list, i, i+1), 0, first)
	}
	return list
}

// grow adds the groups of one episode.
func grow(nodes []Node, p *follow.Path, groups []follow.Group, chain []follow.Link, limits Limits) []Node {
	placed := make([]int, len(groups)) // one more than the position of each group's node
	for _, critical := range []bool{true, false} {
		for i := range groups {
			g, parent := &groups[i], -1
			if g.Parent >= 0 {
				// A sliver of its parent's time is noise.
				if parent = placed[g.Parent] - 1; parent < 0 || !critical && (g.Time < limits.Least || 10*g.Time < groups[g.Parent].Time) {
					continue
				}
			}
			onChain := g.Depth < len(chain) && chain[g.Depth].Cause == g.Cause && (parent < 0 || nodes[parent].Critical)
			if onChain != critical || len(nodes) >= limits.Nodes {
				continue
			}
			node := Node{Link: p.Describe(i), Parent: parent, Depth: g.Depth, Critical: critical}
			if parent >= 0 {
				node.Interval = node.Clip(nodes[parent].Interval)
			}
			nodes = append(nodes, node)
			placed[i] = len(nodes)
		}
	}
	return nodes
}
