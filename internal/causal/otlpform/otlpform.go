// Package otlpform writes the attributes that verdicts, the nodes of their graphs
// and raw events have in common.
package otlpform

import (
	"encoding/hex"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/record"
)

// PutTime writes a time, in milliseconds.
func PutTime(to pcommon.Map, key string, d time.Duration) { to.PutDouble(key, units.Milliseconds(d)) }

// PutEvidence writes a resource and a culprit, as far as they are known.
func PutEvidence(to pcommon.Map, resource string, culprit follow.Culprit) {
	if resource != "" {
		to.PutStr(attr.Resource, judge.Shorten(resource))
	}
	if culprit.Party != (record.Party{}) {
		to.PutStr(attr.CulpritName, culprit.Name())
	}
	if culprit.PID != 0 {
		to.PutInt(attr.CulpritPID, int64(culprit.PID))
	}
	if culprit.TID != 0 {
		to.PutInt(attr.CulpritTID, int64(culprit.TID))
	}
	if culprit.Task != 0 {
		to.PutInt(attr.CulpritGoroutine, int64(culprit.Task))
	}
	if culprit.Container != "" {
		to.PutStr(attr.CulpritContainer, culprit.Container)
	}
	if culprit.Trace != [16]byte{} {
		to.PutStr(attr.CulpritTraceID, hex.EncodeToString(culprit.Trace[:]))
	}
}

// PutSite writes where time was spent.
func PutSite(to pcommon.Map, site *follow.Site) {
	if site.PID != 0 {
		to.PutInt(attr.PID, int64(site.PID))
		to.PutStr(attr.ThreadName, site.Name())
	}
	if site.TID != 0 {
		to.PutInt(attr.TID, int64(site.TID))
	}
	if site.CPU >= 0 {
		to.PutInt(attr.CPU, int64(site.CPU))
	}
	if site.Syscall != "" {
		to.PutStr(attr.Syscall, site.Syscall)
	}
	if site.FD >= 0 {
		to.PutInt(attr.FD, int64(site.FD))
	}
}

// PutList writes a list of texts, unless it is empty.
func PutList(to pcommon.Map, key string, texts []string) {
	if len(texts) == 0 {
		return
	}
	list := to.PutEmptySlice(key)
	list.EnsureCapacity(len(texts))
	for _, text := range texts {
		list.AppendEmpty().SetStr(text)
	}
}
