package calls

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func parkAt(l lane.Lane, at record.Time) record.Park {
	if i := slices.IndexFunc(l, func(p lane.Piece) bool { return p.From <= at && at < p.To }); i >= 0 {
		return l[i].Park
	}
	return record.ParkUnknown
}

func TestAnOverlayReplacesOnlyWhatGivesWay(t *testing.T) {
	const end = 60
	rapid.Check(t, func(t *rapid.T) {
		e := Explainer{Request: Request{Span: Span{Interval: timeline.Interval{To: end}}}}
		stretch := func() timeline.Interval {
			from := record.Time(rapid.IntRange(0, end).Draw(t, "from"))
			return timeline.Interval{From: from, To: min(end, from+record.Time(rapid.IntRange(0, 20).Draw(t, "length")))}
		}
		for range rapid.IntRange(0, 12).Draw(t, "pieces") {
			e.lane = e.lane.Add(lane.Piece{Interval: stretch(), Park: rapid.SampledFrom([]record.Park{record.ParkChannel, record.ParkSleep}).Draw(t, "park")})
		}
		for range rapid.IntRange(0, 4).Draw(t, "found") {
			e.found = append(e.found, lane.Piece{Interval: stretch(), Park: record.ParkGC})
		}
		under, over := slices.Clone(e.lane), slices.Clone(e.found)
		e.overlay(isOpen)
		for i := 1; i < len(e.lane); i++ {
			assert.LessOrEqual(t, e.lane[i-1].To, e.lane[i].From)
		}
		for at := range record.Time(end) {
			want := parkAt(under, at)
			if want != record.ParkSleep && parkAt(over, at) == record.ParkGC {
				want = record.ParkGC
			}
			assert.Equal(t, want, parkAt(e.lane, at), "at %d", at)
		}
	})
}
