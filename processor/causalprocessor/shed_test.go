package causalprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func without(missing, shed timeline.Detail) *tt.Builder {
	b := tt.New()
	b.Missing, b.Shed = missing, shed
	return b
}

func TestASpanSaysWhatItsTimelineLacked(t *testing.T) {
	for _, c := range []struct {
		missing, shed timeline.Detail
		want          []any
	}{
		{0, 0, []any{"disk.sync", nil, nil}},
		{timeline.TCP | timeline.Syscalls, timeline.Syscalls | timeline.ShortSpans, []any{"disk.sync", nil, "tcp,syscalls"}},
		{timeline.Groups, timeline.Groups, []any{nil, "shed", nil}},
		{timeline.Groups, 0, []any{nil, "no_probes", nil}},
	} {
		span := newRig(t).feed(slowSync(without(c.missing, c.shed))).send(batch(10, slow))[0]
		assert.Equal(t, c.want, []any{get(span, "causal.root_cause"), get(span, "causal.unexplained"), get(span, "causal.missing")})
	}
}

func TestShortSpansKeepTheirProcessAndASampleKeepsAll(t *testing.T) {
	chunk, list := requests(without(0, timeline.ShortSpans), ms, false)
	counts := map[[3]any]int{}
	for _, span := range newRig(t, explainingAll).feed(chunk).send(batch(10, list...)) {
		counts[[3]any{get(span, "causal.join"), get(span, "causal.unexplained"), get(span, "kernel.pid")}]++
	}
	assert.Equal(t, map[[3]any]int{{"process", "shed", int64(10)}: 480, {"timing", nil, int64(10)}: 32}, counts)
}

func TestTheTimelineGivesWayToALimiter(t *testing.T) {
	const mib = 1 << 20
	assert.Equal(t, []int{40 * mib, 30 * mib, 25 * mib}, []int{
		yielded(40*mib, 400*mib, 30*mib), yielded(40*mib, 400*mib, 226*mib), yielded(40*mib, 400*mib, 390*mib),
	})
	assert.Equal(t, []pressure{roomy, tight, exhausted, roomy}, []pressure{
		pressureOf(100*mib, 400*mib), pressureOf(200*mib, 400*mib), pressureOf(330*mib, 400*mib), pressureOf(40*mib, 80*mib),
	})

	r, b := newRig(t, func(c *Config) { c.Memory.LimitMiB = 1 }), tt.New()
	th := b.Thread(10, 10)
	for second := range time.Duration(20) {
		for th.Now < (second+1)*time.Second {
			th.Run(ms)
		}
		r.feed(b.Chunk(th.Now))
	}
	spans := r.send(batch(10, between(time.Second, 2*time.Second), between(19*time.Second, 19*time.Second+50*ms)))
	assert.Equal(t, []any{"short_slices", "cpu.user", "cpu.user"}, []any{get(spans[0], "causal.missing"), get(spans[0], "causal.root_cause"), get(spans[1], "causal.root_cause")})
}
