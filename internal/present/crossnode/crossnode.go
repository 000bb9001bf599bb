// Package crossnode joins the verdicts of one trace, made on several nodes, into one chain.
//
// A node's chain ends at a peer that it cannot see. The peer's own span, a child of the
// call to it, says what the peer did meanwhile. Only durations are compared, never the nodes' clocks.
package crossnode

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/rows"
)

const maxHops = 32

// Focus returns the longest span with a verdict, or the outermost of its callers that have
// a verdict: a peer may go on for longer than it was waited for. It returns nil if no span has a verdict.
func Focus(spans []*pb.Span) (focus *pb.Span) {
	byID := map[string]*pb.Span{}
	for _, s := range spans {
		byID[s.SpanId] = s
		if s.Verdict != nil && (focus == nil || ms(s) > ms(focus)) {
			focus = s
		}
	}
	for at := focus; at != nil && at.Kind != "Consumer"; at = byID[at.ParentSpanId] {
		delete(byID, at.SpanId)
		if at.Verdict != nil {
			focus = at
		}
	}
	return focus
}

// Explain follows the verdict of one of a trace's spans. It returns nil if that span has no verdict.
func Explain(spans []*pb.Span, from *pb.Span) *pb.Explanation {
	if from.GetVerdict() == nil {
		return nil
	}
	t := tree{children: map[string][]*pb.Span{}, seen: map[*pb.Span]bool{from: true}, unjudged: new(int)}
	for _, s := range spans {
		t.children[s.ParentSpanId] = append(t.children[s.ParentSpanId], s)
	}
	x := &pb.Explanation{Verdict: proto.CloneOf(from.Verdict), Hops: []*pb.Hop{hopOf(from)}}
	for at := from; at.Verdict.RootCause == cause.NetPeer.String(); {
		var next *pb.Span
		next, x.StoppedBecause = t.peerOf(at)
		if next == nil {
			break
		}
		x.StoppedBecause = unfit(x, next)
		if x.StoppedBecause != "" {
			break
		}
		extend(x, next)
		at = next
	}
	return x
}

func hopOf(s *pb.Span) *pb.Hop {
	return &pb.Hop{SpanId: s.SpanId, Service: s.Service, Host: s.Host, Name: s.Name, Verdict: s.Verdict}
}

// ms is how long a span kept its caller waiting.
func ms(s *pb.Span) float64 { return rows.LatencyMs(s) }

func name(s *pb.Span) string {
	if s.Host == "" {
		return s.Service
	}
	return s.Service + " on " + s.Host
}

// unfit says why a peer's verdict cannot carry a chain on, or is "".
func unfit(x *pb.Explanation, peer *pb.Span) string {
	switch v := peer.Verdict; {
	case rows.IsPassed(peer) || v == nil && rows.SampleWeight(peer) > 0:
		return "the time went by in " + name(peer) + ", which has no cause for it: that may be its usual time"
	case v == nil || v.RootCause == cause.Unknown.String():
		return "the time went by in " + name(peer) + ", which has no cause for it"
	case v.Confidence*x.Verdict.Confidence < judge.MinConfidence:
		return "the time went by in " + name(peer) + ", but the verdicts together are too unsure"
	case len(x.Hops) == maxHops:
		return fmt.Sprint("a chain has at most ", maxHops, " hops")
	}
	return ""
}

func extend(x *pb.Explanation, peer *pb.Span) {
	v, theirs := x.Verdict, peer.Verdict
	v.Chain, v.RootCause, v.Resource = append(v.Chain, theirs.Chain...), theirs.RootCause, theirs.Resource
	v.ImpactMs, v.Confidence = min(v.ImpactMs, theirs.ImpactMs), math.Round(100*v.Confidence*theirs.Confidence)/100
	// If the peer's verdict has no culprit, the peer itself is the last task on the chain.
	v.Culprit = theirs.Culprit
	if v.Culprit == nil {
		v.Culprit = peer.Task
	}
	v.Summary += "; in " + name(peer) + ", " + theirs.Summary
	x.Hops = append(x.Hops, hopOf(peer))
}

type tree struct {
	children map[string][]*pb.Span
	seen     map[*pb.Span]bool // parent ids may make a cycle
	// unjudged counts the calls that were passed over because they have no verdict, and so no known peer.
	unjudged *int
}

// call is a client's span that another process served. The consumer of a message is no server: the producer did not wait for it.
type call struct{ client, server *pb.Span }

// calls lists the calls below a span that ended in a wait for a peer, and goes on into a
// local peer whose waits the span's own chain has already followed.
func (t tree) calls(s *pb.Span, root *pb.Verdict, list []call) []call {
	for _, child := range t.children[s.SpanId] {
		if t.seen[child] {
			continue
		}
		t.seen[child] = true
		switch v := child.Verdict; {
		case !child.Entry || len(root.Chain) > 1 && mayShareNode(child, s) && waitedFor(v, root) && v.GetResource() != "":
			list = t.calls(child, root, list)
		case s.Kind == "Client" && child.Kind != "Consumer" && waitedFor(s.Verdict, root):
			list = append(list, call{s, child})
		case s.Kind == "Client" && child.Kind != "Consumer" && s.Verdict == nil:
			*t.unjudged++
		}
	}
	return list
}

// mayShareNode reports whether two spans have the same host. It is also true if either span has a brief verdict that does not name its node.
func mayShareNode(a, b *pb.Span) bool {
	unnamed := func(s *pb.Span) bool {
		return rows.IsBrief(s) && s.GetAttributes().GetFields()[attr.Host] == nil && s.GetResourceAttributes().GetFields()[attr.Host] == nil
	}
	return a.Host == b.Host || unnamed(a) || unnamed(b)
}

// waitedFor reports whether a verdict ends at the same peer as another.
func waitedFor(v, root *pb.Verdict) bool {
	return v.GetRootCause() == root.RootCause && v.GetResource() == root.Resource
}

// peerOf returns the span in which a peer spent the time that a span waited for it, or
// else why there is none.
func (t tree) peerOf(s *pb.Span) (*pb.Span, string) {
	*t.unjudged = 0
	v, calls := s.Verdict, t.calls(s, s.Verdict, nil)
	peer := cmp.Or(v.Resource, "the peer")
	if len(calls) == 0 && *t.unjudged > 0 {
		return nil, "no call to " + peer + " has a verdict: each may have taken no longer than usual"
	} else if len(calls) == 0 {
		return nil, "the trace has no span of " + peer + "'s: it may send none, or its span was too short to keep"
	}
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(ms(b.server), ms(a.server)) })
	longest := calls[0]
	if outside := ms(longest.client) - ms(longest.server); 2*outside > longest.client.Verdict.ImpactMs || 2*total(calls) < v.ImpactMs {
		if *t.unjudged > 0 && 2*outside <= longest.client.Verdict.ImpactMs {
			return nil, fmt.Sprintf("the calls to %s that have a verdict cover only %.0f ms: the others may have taken no longer than usual", peer, total(calls))
		}
		return nil, fmt.Sprintf("the spans of %s cover only %.0f ms: the rest of the wait went by on the way, or before they began", name(longest.server), total(calls))
	}
	// Several calls make one wait only if most of their time has one cause.
	alike := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.server.Verdict.GetRootCause() != longest.server.Verdict.GetRootCause() })
	if 2*total(alike) < total(calls) {
		return nil, fmt.Sprintf("the %d calls to %s were slow for different reasons: %s", len(calls), peer, strings.Join(reasons(calls), ", "))
	}
	return longest.server, ""
}

func total(calls []call) (sum float64) {
	for _, c := range calls {
		sum += ms(c.server)
	}
	return sum
}

func reasons(calls []call) (list []string) {
	for _, c := range calls {
		list = append(list, cmp.Or(c.server.Verdict.GetRootCause(), cause.Unknown.String()))
	}
	slices.Sort(list)
	return slices.Compact(list)
}
