package evidenceconnector

import (
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/domain"
	"github.com/underspan/underspan/internal/evidence"
	"github.com/underspan/underspan/internal/follow"
	"github.com/underspan/underspan/internal/otlpform"
)

// The names of the format, which docs/graph.md describes.
const (
	scopeName = "underspan.evidence"
	version   = 1

	keyVersion    = "kernel.event.version"
	keyDuration   = "kernel.event.duration_ms"
	keyOmitted    = "kernel.event.omitted"
	keyConnection = "kernel.connection.event"
)

func appendRecords(records plog.LogRecordSlice, span ptrace.Span, file *evidence.File) {
	business := pcommon.NewMap()
	for key, value := range span.Attributes().All() {
		if strings.HasPrefix(key, "domain.") && key != domain.AttrSummary {
			value.CopyTo(business.PutEmpty(key))
		}
	}
	for i := range file.Events {
		e, r := &file.Events[i], records.AppendEmpty()
		r.SetTraceID(span.TraceID())
		r.SetSpanID(span.SpanID())
		r.SetEventName("kernel." + e.Kind)
		r.SetTimestamp(pcommon.Timestamp(e.From.Add(file.WallOffset)))
		r.SetSeverityNumber(plog.SeverityNumberInfo)
		body := fmt.Sprintf("%s %s, %.3f ms", e.Kind, e.Cause, account.Milliseconds(e.Time))
		if description, ok := business.Get(domain.AttrDescription); ok {
			body += ": " + description.Str()
		}
		r.Body().SetStr(body)
		business.CopyTo(r.Attributes())
		if putEvent(r.Attributes(), e); file.Omitted > 0 {
			r.Attributes().PutInt(keyOmitted, int64(file.Omitted))
		}
	}
}

func putEvent(to pcommon.Map, e *follow.Event) {
	to.PutInt(keyVersion, version)
	otlpform.PutTime(to, keyDuration, e.Duration())
	to.PutStr(attr.Cause, e.Cause.String())
	to.PutInt(attr.Depth, int64(e.Depth))
	otlpform.PutTime(to, attr.EdgeWeight, e.Time)
	to.PutBool(attr.EdgeCritical, e.Critical)
	otlpform.PutSite(to, &e.Site)
	otlpform.PutEvidence(to, e.Resource, follow.Task{Party: e.Other})
	switch e.Kind {
	case "block":
		to.PutStr(attr.BlockDevice, e.Detail)
		to.PutInt(attr.BlockBytes, int64(e.Bytes))
	case "connection":
		to.PutStr(keyConnection, e.Detail)
	}
}
