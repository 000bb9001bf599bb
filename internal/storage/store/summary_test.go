package store

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

func TestOnlyTimeBeyondTheUsualIsLost(t *testing.T) {
	for usual, want := range map[float64]float64{0: 60, 10: 60, 70: 30, 90: 0, 200: 0} {
		assert.Equal(t, want, LostMs(&pb.Span{
			DurationNano: 100e6, Verdict: &pb.Verdict{ImpactMs: 60},
			Attributes: &structpb.Struct{Fields: map[string]*structpb.Value{attr.Baseline: structpb.NewNumberValue(usual)}},
		}), "usually %v ms", usual)
	}
}

func TestTimeInAQueueIsLost(t *testing.T) {
	for queued, want := range map[float64]float64{300: 299, 100: 100, 0: 0, -5: 0, math.Inf(1): 0} {
		assert.Equal(t, want, LostMs(&pb.Span{
			DurationNano: 1e6, Verdict: &pb.Verdict{ImpactMs: 299},
			Attributes: &structpb.Struct{Fields: map[string]*structpb.Value{attr.Baseline: structpb.NewNumberValue(1), attr.Queued: structpb.NewNumberValue(queued)}},
		}), "queued for %v ms", queued)
	}
}

func TestADurationLiesInItsRange(t *testing.T) {
	for duration, want := range map[int64]int64{0: 0, 999: 0, 1000: 1000, 249_999_999: 200e6, 250e6: 250e6, 1 << 62: 8e13} {
		assert.Equal(t, want, Bounds[BoundOf(duration)], duration)
	}
	for i, bound := range Bounds[1:] {
		assert.Equal(t, []int{i, i + 1}, []int{BoundOf(bound - 1), BoundOf(bound)}, bound)
	}
}
