package causalprocessor

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// A span that is less surely joined gets no stack: it might be another request's.
const minJoinConfidence = 0.7

// Tempo cuts an attribute at 2,048 bytes, and some back ends keep an array as its JSON.
const stackBytes = 2000

// stacks holds one resource's requests for stacks until the lock on the timelines is released, since naming a
// stack may have to read files.
type stacks struct {
	sampler  *sampler.Sampler // nil if the receiver takes no stacks
	claims   []sampler.Claim
	spans    []ptrace.Span
	evidence []*hub.Evidence
}

// claimStacks asks for the samples of the span that has just been judged, and reports whether it did. If so, put
// passes the span's evidence on once the samples are in it.
func (e *explainer) claimStacks(i int, verdict *judge.Verdict, evidence *hub.Evidence) bool {
	s, m := &e.stacks, &e.batch.Matches[i]
	if s.sampler == nil || m.Method <= join.ByProcess || m.Alike || m.Confidence < minJoinConfidence {
		return false
	}
	wait := cause.Unknown
	if len(verdict.Chain) > 0 {
		wait = verdict.Chain[0].Cause
	}
	s.claims, s.spans, s.evidence = append(s.claims, sampler.ClaimOf(&e.account, m.Actor, wait)), append(s.spans, e.spans[i]), append(s.evidence, evidence)
	return true
}

// put gives the spans their stacks, and reports whether the sampler answered.
func (s *stacks) put(ctx context.Context, deadline time.Time, buffers *hub.EvidenceBuffers) bool {
	defer func() { *s = stacks{} }()
	if len(s.claims) == 0 {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	answers := s.sampler.Resolve(ctx, s.claims)
	for i, a := range answers {
		if a.Stack != nil {
			otlpform.PutList(s.spans[i].Attributes(), attr.Stack, innermost(a.Stack))
			otlpform.PutTime(s.spans[i].Attributes(), attr.StackTime, a.Time)
		}
		if s.evidence[i] != nil {
			s.evidence[i].Samples = a.Samples
		}
	}
	for i, span := range s.spans {
		putEvidence(buffers, span, s.evidence[i])
	}
	return answers != nil
}

// innermost keeps as many of the innermost frames as fit in stackBytes, after a frame that stands for the rest.
func innermost(stack []string) []string {
	const rest = "[...]"
	room := stackBytes - len(`["`+rest+`"]`)
	for i, name := range slices.Backward(stack) {
		quoted, _ := json.Marshal(name) // it never fails for a string
		room -= len(quoted) + 1
		if room < 0 {
			return slices.Concat([]string{rest}, stack[i+1:])
		}
	}
	return stack
}

func putEvidence(buffers *hub.EvidenceBuffers, span ptrace.Span, evidence *hub.Evidence) {
	if evidence != nil {
		buffers.Put(hub.SpanKey{Trace: span.TraceID(), Span: span.SpanID()}, evidence)
	}
}
