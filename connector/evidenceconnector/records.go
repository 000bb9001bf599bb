package evidenceconnector

import (
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// claim is a span's events, with what their records need of the span. A claim of spanless events has only a resource and evidence.
type claim struct {
	resource pcommon.Resource
	key      hub.SpanKey
	duration time.Duration
	business pcommon.Map
	evidence *hub.Evidence
}

func (c claim) events() int { return len(c.evidence.Events) + len(c.evidence.Samples) }

func businessOf(span ptrace.Span) pcommon.Map {
	business := pcommon.NewMap()
	for key, value := range span.Attributes().All() {
		if strings.HasPrefix(key, "domain.") && key != domain.AttrSummary {
			value.CopyTo(business.PutEmpty(key))
		}
	}
	return business
}

// usualAttributes is enough for most events, whose lists then need not grow.
const usualAttributes = 14

// appendRecords writes a claim's events as docs/graph.md describes them.
func appendRecords(to *streams, c claim) {
	business, evidence := c.business, c.evidence
	add := func(e *follow.Event) pcommon.Map {
		r := to.appendRecord(c.resource, evidence.Host, e)
		r.SetTraceID(c.key.Trace)
		r.SetSpanID(c.key.Span)
		r.SetEventName("kernel." + e.Kind)
		r.SetTimestamp(pcommon.Timestamp(e.From.Add(evidence.WallOffset)))
		r.SetSeverityNumber(plog.SeverityNumberInfo)
		body := fmt.Sprintf("%s %s, %.3f ms", e.Kind, e.Cause, units.Milliseconds(e.Time))
		if description, ok := business.Get(domain.AttrDescription); ok {
			body += ": " + description.Str()
		}
		r.Body().SetStr(body)
		business.CopyTo(r.Attributes())
		r.Attributes().EnsureCapacity(business.Len() + usualAttributes)
		putEvent(r.Attributes(), e)
		if evidence.Omitted > 0 {
			r.Attributes().PutInt(attr.EventsOmitted, int64(evidence.Omitted))
		}
		return r.Attributes()
	}
	for i := range evidence.Events {
		add(&evidence.Events[i])
	}
	for _, s := range evidence.Samples {
		attributes := add(eventOf(&s))
		otlpform.PutList(attributes, attr.SampleStack, s.Stack)
		otlpform.PutList(attributes, attr.WakerStack, s.Waker)
	}
}

// eventOf turns a sample into an event of no length, at the time when its first stack was taken.
func eventOf(s *profile.Sample) *follow.Event {
	at := record.Time(s.Time)
	e := &follow.Event{Kind: profile.SampleKind, Interval: timeline.Interval{From: at, To: at}, Time: time.Duration(s.Value), Cause: s.Cause}
	e.Site, e.Detail = follow.Site{CPU: -1, FD: -1}, s.Kind.String()
	if s.Process != nil {
		e.Site.Party = record.NewParty(record.PID(s.Process.PID), 0, s.Thread)
	}
	return e
}

func putEvent(to pcommon.Map, e *follow.Event) {
	to.PutInt(attr.Event, attr.EventVersion)
	otlpform.PutTime(to, attr.EventDuration, e.Duration())
	to.PutStr(attr.Cause, e.Cause.String())
	to.PutInt(attr.Depth, int64(e.Depth))
	otlpform.PutTime(to, attr.EdgeWeight, e.Time)
	to.PutBool(attr.EdgeCritical, e.Critical)
	otlpform.PutSite(to, &e.Site)
	otlpform.PutEvidence(to, e.Resource, follow.Culprit{Party: e.Other})
	switch e.Kind {
	case "block":
		to.PutStr(attr.BlockDevice, e.Detail)
		to.PutInt(attr.BlockBytes, int64(e.Bytes))
	case "connection":
		to.PutStr(attr.ConnectionEvent, e.Detail)
	case profile.SampleKind:
		to.PutStr(attr.SampleType, e.Detail)
	case "transfer":
		to.PutStr(attr.TransferWay, e.Detail)
		to.PutInt(attr.TransferBytes, int64(e.Bytes))
	}
}
