package causalprocessor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/storage/rows"
)

func TestAComparisonOfWhatLeavesByDefaultIsThatOfEverySpan(t *testing.T) {
	for name, after := range map[string]request{"too little for a verdict": {20 * ms, 6 * ms}, "a storm": {20 * ms, 150 * ms}} {
		compared := func(changes ...func(*Config)) compare.Breakdown {
			s := newService(t, changes...)
			var sides [2][]*pb.Span
			for side, r := range []request{{call: 20 * ms}, after} {
				in := s.serve(repeat(512, r)...)
				s.send(in)
				sides[side] = rows.FromTraces(in).Spans
				require.Len(t, sides[side], 512)
			}
			return compare.Sets(compare.SetOf(sides[0]), compare.SetOf(sides[1])).Operations[0].Breakdown
		}
		want, got := compared(explainingAll), compared()
		assert.Zero(t, want.BasisAfter, name)
		assert.Positive(t, got.BasisAfter.Estimated, name)
		assert.True(t, got.States[0].Name == "disk" && got.States[0].Sure(), "%s: %v", name, got.States)
		require.Len(t, got.States, len(want.States), name)
		for n, state := range want.States {
			assert.InDelta(t, state.Before, got.States[n].Before, 0.01, name)
			assert.InDelta(t, state.After, got.States[n].After, 0.01, name)
		}
		for _, c := range got.Causes {
			assert.Equal(t, c.Name == "disk.sync", c.Sure(), "%s: %v", name, c)
		}
	}
}

type lateSpan pcommon.TraceID

func (l lateSpan) IsLate(_ pcommon.Resource, span ptrace.Span) bool {
	return span.TraceID() == pcommon.TraceID(l)
}

func TestAUsualSpanThatMissesADeadlineGetsAVerdict(t *testing.T) {
	s := newService(t)
	in := s.serve(repeat(42, request{call: 20 * ms})...)
	late := lateSpan(spansOf(in)[41].TraceID())
	s.host.Deadlines.Add("domain", late)
	out := s.send(in)
	assert.Equal(t, []any{nil, "net.peer"}, []any{get(out[40], "causal.root_cause"), get(out[41], "causal.root_cause")})
}
