package api

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	ct "github.com/underspan/underspan/internal/present/compare/comparetest"
	"github.com/underspan/underspan/internal/storage/rows"
)

func TestAComparisonOfLargeSidesReadsTheirWholeSample(t *testing.T) {
	const count = 5 * maxCompared
	r, random, deploy := newRig(t), rand.New(rand.NewPCG(1, 1)), time.Now().Truncate(time.Second).Add(-time.Minute)
	var sampled [2]uint32
	for side, start := range []time.Time{deploy.Add(-count * time.Millisecond), deploy} {
		spans := ct.Collector{UsualMs: 20}.Thin(random, ct.Explained(random, start.UnixNano(), count, func(int) ct.Work {
			return ct.Work{cause.NetPeer: 14 + 2*random.Float64(), cause.CPUUser: 4 + 2*random.Float64(), cause.DiskIO: 6 * float64(side)}
		}))
		for _, s := range spans {
			sampled[side] += uint32(min(1, rows.SampleWeight(s)))
		}
		require.NoError(t, r.Store.Write(t.Context(), &rows.Batch{Spans: spans}))
	}
	service, at := &dashboardService{r.Sources}, timestamppb.New(deploy)
	c, err := service.CompareSpans(t.Context(), &pb.CompareSpansRequest{Before: &pb.SpanFilter{To: at}, After: &pb.SpanFilter{From: at}})
	require.NoError(t, err)
	assert.LessOrEqual(t, c.Before.Read, uint32(maxCompared))
	assert.Equal(t, sampled, [2]uint32{c.Total.BasisBefore.Sampled, c.Total.BasisAfter.Sampled})
	grown := c.Total.States[0]
	assert.True(t, grown.Name == "disk" && grown.LowMs > 5.5 && grown.LowMs < 6 && grown.HighMs > 6, grown)
	assert.Empty(t, c.Total.Causes)

	slow, err := service.CompareSpans(t.Context(), &pb.CompareSpansRequest{After: &pb.SpanFilter{To: at}})
	require.NoError(t, err)
	assert.InDelta(t, sampled[0]/2, slow.Total.BasisBefore.Sampled, 20)
}
