package stacks

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// script builds the outcome of one incident. Its times are in milliseconds.
type script struct {
	t        *testing.T
	incident string
	Outcome
}

func newScript(t *testing.T, stack, incident string) *script {
	return &script{t, incident, Outcome{Truth: Truth{Stack: stack, PIDs: map[string]int{stack: 7}, Busy: map[string]float64{incident: 0.2}}}}
}

func at(n int) time.Time { return time.UnixMilli(1_000_000 + int64(n)) }

// request adds a request that was answered as its span ended, and returns that span.
func (s *script) request(role string, asked, sent, start, end int, timing string) explained.Span {
	trace := pcommon.TraceID{byte(len(s.Requests) + 1)}
	s.Requests = append(s.Requests, Request{
		Trace: trace.String(), Incident: s.incident, Role: role, Asked: time.Duration(asked) * ms,
		Sent: at(sent), Done: at(end), Status: http.StatusOK, Timing: parseServerTiming([]string{timing}),
	})
	return s.span(trace, ptrace.SpanKindServer, start, end)
}

func (s *script) span(trace pcommon.TraceID, kind ptrace.SpanKind, start, end int) explained.Span {
	span := explained.Span{Span: ptrace.NewSpan(), Service: s.Stack}
	span.SetTraceID(trace)
	span.SetSpanID(pcommon.SpanID{byte(len(s.Spans) + 1)})
	span.SetKind(kind)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(at(start)))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(at(end)))
	s.Spans = append(s.Spans, span)
	return span
}

func (s *script) client(parent explained.Span, start, end int) explained.Span {
	span := s.span(parent.TraceID(), ptrace.SpanKindClient, start, end)
	span.SetParentSpanID(parent.SpanID())
	return span
}

type attributes = map[string]any

func (s *script) explain(span explained.Span, chain string, more attributes) {
	all, links := attributes{}, []any{}
	for link := range strings.FieldsSeq(chain) {
		links = append(links, link)
	}
	all[attr.Chain], all[attr.Wait], all[attr.RootCause] = links, links[0], links[len(links)-1]
	maps.Copy(all, more)
	require.NoError(s.t, span.Attributes().FromRaw(all))
}

func (s *script) grade() Score {
	score, err := Grade([]Outcome{s.Outcome}, Incidents)
	require.NoError(s.t, err)
	require.Len(s.t, score.Cells, 1)
	return score
}

func classesOf(graded []Graded) (list []Class) {
	for _, g := range graded {
		list = append(list, g.Class)
	}
	return list
}

func TestThePoolsCulpritMustHaveHeldAConnectionDuringTheWait(t *testing.T) {
	s := newScript(t, "express", "pool")
	holder := s.request("slow", 300, 0, 0, 300, "pool;dur=0, sql;dur=300")
	later := s.request("slow", 300, 500, 500, 800, "sql;dur=300")
	victim := s.request("healthy", 0, 10, 10, 302, "pool;dur=290, sql;dur=2")
	for _, span := range []explained.Span{holder, later} {
		s.explain(span, "net.peer sleep", attributes{attr.CulpritName: "postgres"})
	}
	for _, culprit := range []explained.Span{holder, later, victim} {
		waiter := s.request("healthy", 0, 20, 20, 305, "pool;dur=283, sql;dur=2")
		s.explain(waiter, "lock.pool", attributes{attr.CulpritTraceID: culprit.TraceID().String()})
	}
	assert.Equal(t, []Class{Right, Right, Unknown, Right, Wrong, Wrong}, classesOf(s.grade().Cells[0].Graded[Entry]))
}

func TestTheTruthIsTheRequestsOwnDominantPhase(t *testing.T) {
	s := newScript(t, "express", "pool")
	both := s.request("slow", 250, 0, 0, 490, "pool;dur=240, sql;dur=250")
	s.client(both, 0, 240)
	s.client(both, 240, 490)
	s.request("slow", 250, 0, 0, 750, "pool;dur=500, sql;dur=250")
	s.request("slow", 250, 0, 0, 600, "sql;dur=600") // far longer than was asked for
	s.request("healthy", 0, 0, 0, 200, "sql;dur=200")
	s.request("healthy", 0, 0, 0, 90, "pool;dur=89")
	c := s.grade().Cells[0]
	var truths [][]Fault
	for _, graded := range c.Graded {
		for _, g := range graded {
			truths = append(truths, g.Faults)
		}
	}
	assert.Equal(t, [][]Fault{{Pool, SlowSQL}, {Pool}, {Pool}, {SlowSQL}}, truths)
	assert.Equal(t, 2, c.Unaccounted)
}

func TestTimeBeforeTheSpanCounts(t *testing.T) {
	s := newScript(t, "django", "worker_queue")
	s.explain(s.request("healthy", 0, 0, 300, 301, "sql;dur=1"), "queue.worker", attributes{attr.Queued: 299.0})
	s.request("healthy", 0, 0, 300, 301, "sql;dur=1")
	s.explain(s.request("slow", 80, 0, 300, 380, "work;dur=80"), "sleep", nil)
	assert.Equal(t, []Class{Right, Unknown, Shallow}, classesOf(s.grade().Cells[0].Graded[Entry]))
}

func TestOnlyALoopHasVictimsOfComputing(t *testing.T) {
	for stack, want := range map[string][]Class{"express": {Right, Right}, "spring": {Right}} {
		s := newScript(t, stack, "blocked_loop")
		computing := s.request(stalls, 200, 0, 0, 200, "work;dur=200")
		s.explain(computing, "cpu.user", nil)
		s.explain(s.request("healthy", 0, 50, 200, 202, "sql;dur=1"), "runtime.scheduler", attributes{attr.CulpritTraceID: computing.TraceID().String()})
		assert.Equal(t, want, classesOf(s.grade().Cells[0].Graded[Entry]), stack)
	}
}

func TestContentionIsSetAsideOnlyOnACrowdedMachine(t *testing.T) {
	s := newScript(t, "go", "blocked_loop")
	s.explain(s.request(stalls, 200, 0, 0, 200, "work;dur=200"), "cpu.contention", nil)
	assert.Equal(t, []Class{Wrong}, classesOf(s.grade().Cells[0].Graded[Entry]))
	s.Busy[s.incident] = 1
	assert.Equal(t, 1, s.grade().Cells[0].Crowded)
}

func TestAClientSpanIsExcusedOnlyIfItWrapsAnother(t *testing.T) {
	s := newScript(t, "go", "slow_sql")
	outer := s.client(s.request("slow", 200, 0, 0, 200, "sql;dur=200"), 0, 200)
	s.client(outer, 1, 199)
	c := s.grade().Cells[0]
	assert.Equal(t, 1, c.Wrapping)
	assert.Equal(t, []Class{Unknown}, classesOf(c.Graded[Client]))
}

func TestDefects(t *testing.T) {
	s := newScript(t, "go", "slow_sql")
	span := s.request("slow", 200, 0, 0, 200, "sql;dur=200")
	verdict := attributes{attr.CulpritName: "postgres", attr.Impact: 199.0, "kernel.time.network_ms": 199.0, "kernel.time.unattributed_ms": 1.0}
	s.explain(span, "net.peer sleep", verdict)
	require.Empty(t, s.grade().Misses())

	span.Attributes().PutDouble("kernel.time.network_ms", 60)
	s.Requests = append(s.Requests, Request{Trace: "lost", Status: http.StatusOK}, Request{Trace: "failed", Status: http.StatusInternalServerError})
	misses := strings.Join(s.grade().Misses(), "\n")
	for _, text := range []string{"1 requests failed", "1 entry spans were lost", "199.0 ms of net.peer beside 60.0 ms of network"} {
		assert.Contains(t, misses, text)
	}
}

func cellOf(incident string, heldOut bool, right, wrong int) Cell {
	c := Cell{Stack: Stack{HeldOut: heldOut}, Incident: incident}
	for i := range right + wrong {
		g := Graded{Span: explained.Span{Span: ptrace.NewSpan()}, Class: Right}
		g.Span.Attributes().PutDouble(attr.Confidence, 0.92)
		if i < wrong {
			g.Class = Wrong
		}
		c.Graded[Entry] = append(c.Graded[Entry], g)
	}
	return c
}

func TestEachCellWeighsTheSame(t *testing.T) {
	cells := []Cell{cellOf("pool", false, 1000, 0), cellOf("dns", false, 1, 1)}
	assert.InDelta(t, 0.75, sharesOf(cells, Entry).Of[Right], 1e-9)
	bands := calibrate(cells)
	require.Len(t, bands, 2)
	assert.InDelta(t, 0.9, bands[0].from, 1e-9)
	assert.InDelta(t, 0.75, bands[0].notWrong, 1e-9)
}

func TestBoundsHoldForEachSetAndIncident(t *testing.T) {
	score := Score{Cells: []Cell{cellOf("dns", false, 94, 6), cellOf("pool", true, 99, 1)}}
	for range 19 {
		score.Cells = append(score.Cells, cellOf("pool", false, 10, 0))
	}
	assert.Equal(t, []string{
		"tuning set, dns: 6.0% of entry spans are wrong, over 5%",
		"held-out set: the mean confidence is 92.0%, and 99.0% are right",
		"held-out set, all incidents: 1.0% of entry spans are wrong, over 0.5%",
	}, score.Misses())
	assert.NotEmpty(t, Score{}.Misses())
}

func TestHeldOutStacksMustBeAskedFor(t *testing.T) {
	chosen, err := ChooseStacks(nil, false)
	require.NoError(t, err)
	for _, s := range chosen {
		assert.False(t, s.HeldOut, s.Name)
	}
	_, err = ChooseStacks([]string{"gin"}, false)
	assert.ErrorContains(t, err, "held out")
}
