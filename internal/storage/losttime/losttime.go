// Package losttime sums, as metrics, the time that each service has lost to each root cause.
package losttime

import (
	"math"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/rows"
)

// The metrics' names.
const (
	TimeLost = "causal.time_lost"
	Verdicts = "causal.verdicts"
)

const (
	// A service that sends no verdict for this long is forgotten, which frees its place under the limit.
	forgetAfter = time.Hour
	maxName     = 256
)

// service identifies a service. The zero value stands for all services beyond the limit.
type service struct{ namespace, name string }

type total struct {
	seconds float64
	spans   int64
	// costliest is the span that lost most since the last collection, if its seconds are above 0.
	costliest exemplar
}

type exemplar struct {
	seconds float64
	trace   pcommon.TraceID
	span    pcommon.SpanID
	ended   pcommon.Timestamp
}

type account struct {
	opened, heard time.Time
	totals        [cause.Causes]total
}

// Ledger sums lost time by service and root cause. It is safe for concurrent use.
type Ledger struct {
	host  string
	limit int

	mu        sync.Mutex
	collected time.Time
	accounts  map[service]*account
}

// NewLedger returns a Ledger with series for up to limit services, and one overflow series for all the rest.
func NewLedger(host string, limit int, now time.Time) *Ledger {
	return &Ledger{host: host, limit: limit, collected: now, accounts: map[service]*account{}}
}

// Add counts the verdicts of the spans by which work came into a service: an inner
// span's verdict is repeated by its parent's.
func (l *Ledger) Add(traces ptrace.Traces) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if rows.IsEntry(span) {
					l.add(resource.Resource(), span)
				}
			}
		}
	}
}

func text(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return value.Str()
	}
	return ""
}

func (l *Ledger) add(resource pcommon.Resource, span ptrace.Span) {
	root, judged := cause.Named(text(span.Attributes(), attr.RootCause))
	if !judged {
		return
	}
	var seconds float64
	if impact, ok := span.Attributes().Get(attr.Impact); ok && impact.Double() > 0 && !math.IsInf(impact.Double(), 0) {
		seconds = impact.Double() / 1000
	}
	who := service{text(resource.Attributes(), "service.namespace"), text(resource.Attributes(), "service.name")}
	if who.name == "" {
		who.name = "unknown_service"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(who)
	a.heard = l.collected
	t := &a.totals[root]
	t.seconds, t.spans = t.seconds+seconds, t.spans+1
	if seconds > t.costliest.seconds {
		t.costliest = exemplar{seconds, span.TraceID(), span.SpanID(), span.EndTimestamp()}
	}
}

func (l *Ledger) account(who service) *account {
	named := len(l.accounts)
	if l.accounts[service{}] != nil {
		named--
	}
	if l.accounts[who] == nil && (named >= l.limit || len(who.namespace)+len(who.name) > maxName) {
		who = service{}
	}
	if l.accounts[who] == nil {
		l.accounts[who] = &account{opened: l.collected}
	}
	return l.accounts[who]
}

// Collect returns the sums so far.
func (l *Ledger) Collect(now time.Time) pmetric.Metrics {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.collected = now
	metrics := pmetric.NewMetrics()
	for who, a := range l.accounts {
		if now.Sub(a.heard) > forgetAfter {
			delete(l.accounts, who)
		} else {
			l.write(metrics.ResourceMetrics().AppendEmpty(), who, a)
		}
	}
	return metrics
}
