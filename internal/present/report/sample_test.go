package report

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	ct "github.com/underspan/underspan/internal/present/compare/comparetest"
	"github.com/underspan/underspan/internal/storage/rows"
)

func holding(spans []*pb.Span) *memory { return &memory{Batch: rows.Batch{Spans: spans}} }

func TestAGateOnThinnedRunsCatchesOnlyARegression(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	run := func(nap float64) Side {
		return holding(ct.Collector{UsualMs: 20 + nap, Learning: 30}.Thin(r, ct.Explained(r, 0, 1000, func(int) ct.Work {
			return ct.Work{cause.NetPeer: 14 + 2*r.Float64(), cause.CPUUser: 4 + 2*r.Float64(), cause.Sleep: nap}
		}))).side()
	}
	d, err := Compare(t.Context(), run(0), run(0), DefaultRule)
	require.NoError(t, err)
	assert.Equal(t, "No regression in 1 operation.", d.lead().String())
	assert.Regexp(t, `^The states of 970 spans before are estimated, from a sample of \d+`, d.Notes[0])
	assert.Equal(t, d.Before.Spans, d.Before.Joined+d.Before.Passed)

	d, err = Compare(t.Context(), run(0), run(6), DefaultRule)
	require.NoError(t, err)
	assert.Regexp(t, "^1 of 1 operation regressed.* What surely grew: state .?sleep.?\\.$", d.lead().String())
}

func TestAReportOnThinnedSpansIsThatOfAll(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	full := ct.Explained(r, 0, 4000, func(n int) ct.Work {
		return ct.Work{cause.NetPeer: 14 + 2*r.Float64(), cause.CPUUser: 4 + 2*r.Float64(), cause.LockFile: (100 + 200*r.Float64()) * float64(n%10/9)}
	})
	want, got := reportOf(t, holding(full)), reportOf(t, holding(ct.Collector{UsualMs: 20, BriefUnderMs: 310}.Thin(r, full)))
	find := func(text, pattern string) string {
		found := regexp.MustCompile(pattern).FindStringSubmatch(text)
		require.NotNil(t, found, "%s in\n%s", pattern, text)
		return found[1]
	}
	for _, pattern := range []string{`(?s)(What most sets.*?backup)`, `(Median.*)`, `\n *unattributed +Not known +(\S+)`} {
		assert.Equal(t, find(want, pattern), find(got, pattern))
	}
	for _, state := range []string{"lock", "network", "user"} {
		seconds := func(text string) float64 {
			n, err := strconv.ParseFloat(find(text, `\n *`+state+` +\D+([\d.]+) s`), 64)
			require.NoError(t, err)
			return n
		}
		assert.InEpsilon(t, seconds(want), seconds(got), 0.05, state)
	}
	assert.Regexp(t, `(?s)passed as healthy.*Of\s+the\s+rest,\s+100%\s+were\s+joined`, got)
	assert.Contains(t, got, "With a brief verdict")
	assert.NotContains(t, want, "estimated")

	healthy := reportOf(t, holding(ct.Collector{UsualMs: 20}.Thin(r, ct.Explained(r, 0, 500, func(int) ct.Work { return ct.Work{cause.NetPeer: 20} }))))
	assert.Contains(t, healthy, "No span was slow enough for a verdict.")
	assert.NotContains(t, healthy, "unknown")
}
