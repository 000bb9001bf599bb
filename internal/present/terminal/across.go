package terminal

import (
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/present/crossnode"
	"github.com/underspan/underspan/internal/storage/rows"
)

// across returns a trace's chain if that goes on from one node's verdict to another's, or nil.
func across(spans []explained.Span) *pb.Explanation {
	traces := ptrace.NewTraces()
	for _, s := range spans {
		if !s.IsKernel {
			resource := traces.ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", s.Service)
			s.CopyTo(resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty())
		}
	}
	all := rows.FromTraces(traces).Spans
	if x := crossnode.Explain(all, crossnode.Focus(all)); len(x.GetHops()) > 1 {
		return x
	}
	return nil
}

func (t *Text) across(x *pb.Explanation) {
	v := x.Verdict
	t.Line("\n%s", t.style("1", fmt.Sprint("across ", len(x.Hops), " services")))
	t.Line("  %-12s %s (confidence %.2f)", "root cause", t.style("1;33", Plain(v.RootCause)), v.Confidence)
	t.Line("  %-12s %s", "summary", Plain(v.Summary))
	t.Line("  %-12s %s", "chain", Plain(strings.Join(v.Chain, " -> ")))
	if x.StoppedBecause != "" {
		t.Line("  %-12s %s", "no further", Plain(x.StoppedBecause))
	}
}

func acrossFields(x *pb.Explanation) map[string]any {
	v, ids := x.Verdict, []string{}
	for _, hop := range x.Hops {
		ids = append(ids, hop.SpanId)
	}
	return map[string]any{
		"span_ids": ids, attr.RootCause: v.RootCause, attr.Chain: v.Chain, attr.Impact: v.ImpactMs, attr.Confidence: v.Confidence, attr.Summary: v.Summary,
	}
}
