package chaos

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// backEnd takes the place of Jaeger, and counts the spans of the traced program.
type backEnd struct {
	*httptest.Server
	mu       sync.Mutex
	down     bool
	refused  int
	seen     map[pcommon.SpanID]bool
	doubled  int
	verdicts map[string]int
	// right has the starts of the spans that got their true cause.
	right []time.Time
}

func newBackEnd(t *testing.T) *backEnd {
	b := &backEnd{seen: map[pcommon.SpanID]bool{}, verdicts: map[string]int{}}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		b.mu.Lock()
		defer b.mu.Unlock()
		if err != nil || b.down {
			b.refused++
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
		if assert.NoError(t, err) {
			b.count(traces)
		}
	}))
	t.Cleanup(b.Close)
	return b
}

func (b *backEnd) count(traces ptrace.Traces) {
	for span := range explained.Spans(traces) {
		switch root := span.Text(attr.RootCause); {
		case span.Name() != "nap":
		case b.seen[span.SpanID()]:
			b.doubled++
		case root == "" || root == "unknown":
			b.seen[span.SpanID()] = true
			b.verdicts["unexplained: "+span.Text(attr.Unexplained)]++
		default:
			b.seen[span.SpanID()] = true
			b.verdicts[root]++
			if root == "sleep" {
				b.right = append(b.right, span.StartTimestamp().AsTime())
			}
		}
	}
}

func (b *backEnd) setDown(down bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = down
}

func (b *backEnd) refusals() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refused
}

func (b *backEnd) rightSince(moment time.Time) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := len(b.right) - 1; i >= 0 && n < 100 && b.right[i].After(moment); i-- {
		n++
	}
	return n
}

func (b *backEnd) tally() (received, doubled int, verdicts map[string]int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.seen), b.doubled, maps.Clone(b.verdicts)
}
