package crossnode

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

// span takes "id parent kind host", and the chain of a verdict on the whole of its time.
func span(about string, ms float64, chain, resource string) *pb.Span {
	words := strings.Fields(about)
	s := &pb.Span{SpanId: words[0], ParentSpanId: words[1], Kind: words[2], Host: words[3], Service: "svc", DurationNano: int64(ms * 1e6), Entry: words[2] != "Client", Task: &pb.Task{Pid: 7}}
	if links := strings.Fields(chain); len(links) > 0 {
		s.Verdict = &pb.Verdict{Chain: links, RootCause: links[len(links)-1], ImpactMs: ms, Confidence: 0.9, Resource: resource}
	}
	return s
}

func TestAChainGoesOnOnlyWhereThePeerSpentTheTime(t *testing.T) {
	root, call := span("r - Server a", 100, "net.peer", "db:1"), span("c r Client a", 99, "net.peer", "db:1")
	unsure := span("s c Server b", 98, "disk.sync", "")
	unsure.Verdict.Confidence = 0.5
	brief := span("s c Server pod", 98, "net.peer", "far:2")
	brief.Attributes = &structpb.Struct{Fields: map[string]*structpb.Value{attr.Brief: structpb.NewBoolValue(true)}}
	queued := span("s c Server b", 1, "queue.worker sleep", "")
	queued.Attributes = &structpb.Struct{Fields: map[string]*structpb.Value{attr.Queued: structpb.NewNumberValue(97)}}
	for name, c := range map[string]struct {
		spans          []*pb.Span
		chain, stopped string
	}{
		"one hop": {[]*pb.Span{root, call, span("s c Server b", 98, "lock.file disk.sync", "")}, "net.peer lock.file disk.sync", ""},
		"two hops": {[]*pb.Span{
			root, call, span("s c Server b", 98, "net.peer", "far:2"), span("c2 s Client b", 97, "net.peer", "far:2"), span("s2 c2 Server c", 96, "cpu.user", ""),
		}, "net.peer net.peer cpu.user", ""},
		"through a local peer": {[]*pb.Span{
			span("r - Server a", 100, "net.peer net.peer", "far:2"), span("c r Client a", 99, "net.peer net.peer", "far:2"),
			span("s c Server a", 98, "net.peer", "far:2"), span("c2 s Client a", 97, "net.peer", "far:2"), span("s2 c2 Server c", 96, "sleep", ""),
		}, "net.peer net.peer sleep", ""},
		"through a local peer whose verdict is brief": {[]*pb.Span{
			span("r - Server a", 100, "net.peer net.peer", "far:2"), span("c r Client a", 99, "net.peer net.peer", "far:2"),
			brief, span("c2 s Client a", 97, "net.peer", "far:2"), span("s2 c2 Server c", 96, "sleep", ""),
		}, "net.peer net.peer sleep", ""},
		"calls that are healthy": {[]*pb.Span{root, span("c r Client a", 10, "", ""), span("s c Server b", 9, "", "")}, "net.peer", "no call to db:1 has a verdict"},
		"calls that are mostly healthy": {[]*pb.Span{
			root, span("c r Client a", 60, "", ""), span("s c Server b", 59, "", ""), span("d r Client a", 30, "net.peer", "db:1"), span("t d Server b", 29, "sleep", ""),
		}, "net.peer", "that have a verdict cover only 29 ms"},
		"a slower call beside the one that was waited for": {[]*pb.Span{
			root, call, span("s c Server b", 98, "sleep", ""), span("c2 r Client a", 99.5, "net.peer", "other:3"), span("s2 c2 Server c", 99, "disk.io", ""),
		}, "net.peer sleep", ""},
		"many like calls": {[]*pb.Span{
			root, span("c r Client a", 50, "net.peer", "db:1"), span("s c Server b", 49, "sleep", ""), span("d r Client a", 49, "net.peer", "db:1"), span("t d Server b", 48, "sleep", ""),
		}, "net.peer sleep", ""},
		"many unlike calls": {[]*pb.Span{
			root, span("c r Client a", 33, "net.peer", "db:1"), span("s c Server b", 32, "sleep", ""), span("d r Client a", 33, "net.peer", "db:1"),
			span("t d Server b", 32, "disk.io", ""), span("e r Client a", 33, "net.peer", "db:1"), span("u e Server b", 32, "cpu.user", ""),
		}, "net.peer", "different reasons: cpu.user, disk.io, sleep"},
		"the peer had a queue":          {[]*pb.Span{root, call, queued}, "net.peer queue.worker sleep", ""},
		"the network was slow":          {[]*pb.Span{root, call, span("s c Server b", 8, "disk.sync", "")}, "net.peer", "cover only 8 ms"},
		"no span of the peer's":         {[]*pb.Span{root, call}, "net.peer", "no span of db:1's"},
		"the peer does not know":        {[]*pb.Span{root, call, span("s c Server b", 98, "unknown", "")}, "net.peer", "svc on b, which has no cause"},
		"the peer has no agent":         {[]*pb.Span{root, call, span("s c Server b", 98, "", "")}, "net.peer", "no cause"},
		"too unsure":                    {[]*pb.Span{root, call, unsure}, "net.peer", "too unsure"},
		"a cause of its own":            {[]*pb.Span{span("r - Server a", 100, "cpu.user", ""), call, span("s c Server b", 98, "sleep", "")}, "cpu.user", ""},
		"ids in a ring":                 {[]*pb.Span{span("r s Client a", 100, "net.peer", "x:1"), span("s r Client b", 99, "net.peer", "x:1")}, "net.peer", "no span of x:1's"},
		"a consumer of its message":     {[]*pb.Span{root, call, span("m c Consumer b", 98, "disk.sync", ""), span("n r Server b", 98, "disk.sync", "")}, "net.peer", "no span of db:1's"},
		"a peer that outlasts the call": {[]*pb.Span{root, call, span("s c Server b", 3000, "sleep", "")}, "net.peer sleep", ""},
	} {
		x := Explain(c.spans, Focus(c.spans))
		assert.Equal(t, c.chain, strings.Join(x.Verdict.Chain, " "), name)
		assert.Equal(t, x.Verdict.Chain[len(x.Verdict.Chain)-1], x.Verdict.RootCause, name)
		assert.Contains(t, x.StoppedBecause, c.stopped, name)
		assert.Equal(t, c.stopped == "", x.StoppedBecause == "", name)
	}
	assert.Equal(t, []string{"net.peer"}, root.Verdict.Chain, "a span's own verdict was changed")
	assert.Nil(t, Explain(nil, Focus(nil)))
}

func TestAcrossNodesTheImpactIsTheLeastAndTheDoubtsAdd(t *testing.T) {
	spans := []*pb.Span{span("c - Client a", 100, "net.peer", "db:1"), span("s c Server b", 80, "cpu.user", "")}
	v := Explain(spans, spans[0]).Verdict
	assert.Equal(t, []any{80.0, 0.81, uint32(7)}, []any{v.ImpactMs, v.Confidence, v.Culprit.Pid})
}
