package terminal

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// maxOperations bounds the distinct span names that are kept. When it is reached, the faster half is dropped.
const maxOperations = 1024

// Slowest keeps the slowest span of each operation. It is safe for concurrent use.
type Slowest struct {
	mu            sync.Mutex
	operations    map[[2]string]*operation
	spans, joined int
}

type operation struct {
	slowest explained.Span
	count   int
}

// Add takes a batch, and keeps no part of it.
func (s *Slowest) Add(traces ptrace.Traces) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.operations == nil {
		s.operations = map[[2]string]*operation{}
	}
	for span := range explained.Spans(traces) {
		if span.IsKernel {
			continue
		}
		s.spans++
		if span.Text(attr.PID) != "" || span.HasVerdict() {
			s.joined++
		}
		op := s.operations[[2]string{span.Service, span.Name()}]
		if op == nil {
			if len(s.operations) == maxOperations {
				for _, fast := range s.ranked()[maxOperations/2:] {
					delete(s.operations, [2]string{fast.slowest.Service, fast.slowest.Name()})
				}
			}
			s.operations[[2]string{span.Service, span.Name()}] = &operation{span.Clone(), 1}
			continue
		}
		op.count++
		if span.Outranks(op.slowest) {
			op.slowest = span.Clone()
		}
	}
}

func (s *Slowest) ranked() []*operation {
	return slices.SortedFunc(maps.Values(s.operations), func(a, b *operation) int {
		switch {
		case a.slowest.Outranks(b.slowest):
			return -1
		case b.slowest.Outranks(a.slowest):
			return 1
		}
		return 0
	})
}

// Write shows up to n operations.
func (s *Slowest) Write(t *Text, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spans == 0 {
		t.Line("underspan: no spans arrived. The program must export traces over OTLP, and flush them before it exits.")
		return
	}
	t.Line("underspan: %d of %d spans joined to the kernel's timeline. The slowest operations:", s.joined, s.spans)
	ranked := s.ranked()
	for _, op := range ranked[:min(n, len(ranked))] {
		note := "trace " + op.slowest.TraceID().String()
		if op.count > 1 {
			note = fmt.Sprintf("slowest of %d, %s", op.count, note)
		}
		t.Line("")
		t.Span("", op.slowest, note)
	}
	if len(ranked) > n {
		t.Line("\n%d faster operations are not shown; --out saves every span.", len(ranked)-n)
	}
}
