package judge

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Node is a span's waits for one cause and resource, or what an awaited actor did during them.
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
	if n.Site.Known && n.Cause.NamesSyscall() {
		return n.Cause.String() + " " + n.Site.Syscall
	}
	return n.Cause.String()
}

// Limits bound a span's graph.
type Limits struct {
	// MinTime is the least time that a node stands for.
	MinTime  time.Duration
	MaxNodes int
	// Shown reports a wait that is in the graph of a span inside this one.
	Shown func(cause.Cause, timeline.Interval) bool
}

// subject is what some waits were for. With only a cause set, it stands for that cause's remaining waits.
type subject struct {
	cause cause.Cause
	file  record.Object
	peer  netip.AddrPort
	path  string
}

func subjectOf(p *follow.Path, s *follow.Step) subject {
	of := subject{cause: s.Cause}
	if s.Kind == record.File {
		of.file = s.Object
	} else if socket := p.Account.Timeline.Socket(s.Object); s.Kind == record.Socket && socket != nil {
		of.peer, of.path = socket.Remote, socket.Path
	}
	return of
}

// Graph returns the nodes worth showing, each after its parent: the verdict's chain,
// then the longest of the rest.
func Graph(p *follow.Path, v *Verdict, limits Limits) (nodes []Node) {
	// A step that is inherited from a child span is in that span's graph.
	isShown := func(s *follow.Step) bool {
		return s.IsWait && s.Edge == follow.Own && !limits.Shown(s.Cause, s.Interval)
	}
	times := map[subject]time.Duration{}
	var totals [cause.Causes]time.Duration
	for i := range p.Account.Entries {
		if s := &p.Steps[i]; isShown(s) {
			times[subjectOf(p, s)] += s.Time
			totals[s.Cause] += s.Time
		}
	}
	for of, d := range times {
		if rest := (subject{cause: of.cause}); of != rest && (d < rule.Part(minOwnNodeShare, totals[of.cause]) || d < limits.MinTime) {
			times[rest] += d
			delete(times, of)
		}
	}
	for _, of := range byImportance(times, v) {
		if len(nodes) >= limits.MaxNodes || times[of] < max(1, limits.MinTime) {
			continue
		}
		groups := p.Group(func(s *follow.Step) bool {
			if s.Cause != of.cause || !isShown(s) {
				return false
			}
			own := subjectOf(p, s)
			_, apart := times[own]
			return own == of || !apart && of == subject{cause: of.cause}
		})
		nodes = appendNodes(nodes, p, groups, v.Chain, limits)
	}
	return nodes
}

// byImportance puts the verdict's first link before the others, and the longer before the shorter.
// Ties are broken alike each time, since a node's id follows from its place.
func byImportance(times map[subject]time.Duration, v *Verdict) []subject {
	rank := func(of subject) int {
		if len(v.Chain) > 0 && of.cause == v.Chain[0].Cause {
			return 0
		}
		return 1
	}
	return slices.SortedFunc(maps.Keys(times), func(x, y subject) int {
		return cmp.Or(rank(x)-rank(y), cmp.Compare(times[y], times[x]),
			cmp.Compare(x.cause, y.cause), cmp.Compare(x.file, y.file), x.peer.Compare(y.peer), cmp.Compare(x.path, y.path))
	})
}

// appendNodes adds a node for each group of one subject, those on the chain first.
func appendNodes(nodes []Node, p *follow.Path, groups []follow.Group, chain []follow.Link, limits Limits) []Node {
	placed := make([]int, len(groups)) // one more than the position of each group's node
	for _, critical := range []bool{true, false} {
		for i := range groups {
			g, parent := &groups[i], -1
			if g.Parent >= 0 {
				parent = placed[g.Parent] - 1
				if parent < 0 || !critical && (g.Time < limits.MinTime || g.Time < rule.Part(minNodeShare, groups[g.Parent].Time)) {
					continue
				}
			}
			onChain := g.Depth < len(chain) && chain[g.Depth].Cause == g.Cause && (parent < 0 || nodes[parent].Critical)
			if onChain != critical || len(nodes) >= limits.MaxNodes {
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
