package asyncexport

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
)

// The reasons for which rows are shed.
const (
	NoCPU     = "cpu"
	QueueFull = "queue_full"
)

const (
	// firstPrice is a guess of a row's cost, until a write has been measured.
	firstPrice = 10 * time.Microsecond
	// minPricedRows is the smallest write from which a price is learned. A smaller write mostly costs its commit.
	minPricedRows = 256
	// fullPause is how long a full queue is offered nothing, unless a write ends.
	fullPause = 250 * time.Millisecond
)

// shedder decides which of one exporter's rows get into its queue. Rows are written seconds after they are
// let in, so they pay a price at once, and the write is charged the difference. It is safe for concurrent use.
type shedder struct {
	budget *cpubudget.Budget

	mu        sync.Mutex
	price     time.Duration
	fullUntil time.Time
}

func newShedder(budget *cpubudget.Budget) *shedder {
	return &shedder{budget: budget, price: firstPrice}
}

func (s *shedder) priceOf(count int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Duration(count) * s.price
}

// admit pays for some rows, if the budget is above their floor.
func (s *shedder) admit(floor cpubudget.Floor, count int) bool {
	if !s.budget.Allows(floor, 0) {
		return false
	}
	s.budget.Charge(s.priceOf(count))
	return true
}

// admitTraces pays for as many of a request's worthwhile spans as it can, and returns their traces and their number.
// The spans of a trace stay together, since a part of a trace could name the wrong cause. A nil set stands for all traces.
func (s *shedder) admitTraces(traces ptrace.Traces, keepAbove time.Duration, count int) (admitted map[pcommon.TraceID]bool, spans int) {
	if price := s.priceOf(count); s.budget.Allows(traceFloor(0, false, false), price) {
		s.budget.Charge(price)
		return nil, count
	}
	type trace struct {
		id        pcommon.TraceID
		longest   time.Duration
		explained bool
		sampled   bool
		spans     int
		floor     cpubudget.Floor
	}
	byID := map[pcommon.TraceID]*trace{}
	for span := range rows.WorthwhileSpans(traces, keepAbove) {
		t := byID[span.TraceID()]
		if t == nil {
			t = &trace{id: span.TraceID()}
			byID[t.id] = t
		}
		t.spans++
		t.longest = max(t.longest, time.Duration(span.EndTimestamp()-span.StartTimestamp()))
		t.explained = t.explained || rows.IsExplained(span)
		_, sampled := span.Attributes().Get(attr.Sample)
		t.sampled = t.sampled || sampled
		t.floor = traceFloor(t.longest, t.explained, t.sampled)
	}
	admitted = map[pcommon.TraceID]bool{}
	for _, t := range slices.SortedFunc(maps.Values(byID), func(a, b *trace) int { return cmp.Compare(a.floor, b.floor) }) {
		if !s.admit(t.floor, t.spans) {
			break
		}
		admitted[t.id], spans = true, spans+t.spans
	}
	return admitted, spans
}

// rejected notes that the queue had no room for some rows that were paid for.
func (s *shedder) rejected(count int, full bool) {
	s.budget.Charge(-s.priceOf(count))
	if full {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fullUntil = s.budget.Now().Add(fullPause)
	}
}

// isFull reports whether the queue has just had no room.
func (s *shedder) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budget.Now().Before(s.fullUntil)
}

// write runs one try at writing some rows. A try that fails is charged in full, since the price that the
// rows have paid is for the try that succeeds.
func (s *shedder) write(count int, try func() error) (err error) {
	cost := CostOf(func() { err = try() })
	if err != nil {
		s.budget.Charge(cost)
		return err
	}
	s.budget.Charge(cost - s.priceOf(count))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fullUntil = time.Time{}
	if count >= minPricedRows {
		s.price = (s.price + cost/time.Duration(count)) / 2
	}
	return nil
}
