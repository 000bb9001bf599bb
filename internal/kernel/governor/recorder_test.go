package governor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/timeline"
)

func TestTheRecorderOutlastsABurstAndIsShedBeforeWhatVerdictsNeed(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.003, timeline.TCP: 0.003, timeline.Recorder: 0.024})
	n.run(25 * time.Second)
	assert.Empty(t, n.order)
	n.run(10 * time.Second)
	assert.Equal(t, []string{"untraced", "short_spans", "recorder"}, n.order)
	assert.Equal(t, timeline.Recorder, n.Shed())

	n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.001, timeline.Recorder: 0.001}
	n.run(2 * time.Second)
	assert.Zero(t, n.Shed(), "the load has gone")
}

func TestARecorderOverTheBudgetRunsForWholeWindows(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.005, timeline.Recorder: 0.01})
	n.run(3 * time.Minute)
	var runs []time.Duration
	var running time.Duration
	var mean float64
	const seconds = 1200
	for range seconds {
		mean += n.run(time.Second) / seconds
		if n.Shed()&timeline.Recorder == 0 {
			running += time.Second
		} else if running > 0 {
			runs, running = append(runs, running), 0
		}
	}
	assert.InDelta(t, 0.01, mean, 0.0005)
	assert.Greater(t, len(runs), 5)
	for _, run := range runs[1:] {
		assert.Greater(t, run, 55*time.Second)
	}
}

func TestTheRecordersSavingsPayForNothingElse(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.02, timeline.TCP: 0.02, timeline.Recorder: 0.002})
	n.run(5 * time.Second)
	assert.Contains(t, n.order, "tcp")
	n.run(20 * time.Minute)
	assert.NotContains(t, n.order, "recorder", "it is under a tenth of the cost")
}

func TestTheRecorderKeepsItsSavingsOnANodeThatOthersTakeOverTheBudget(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.02, timeline.Recorder: 0.01})
	n.run(55 * time.Second)
	assert.NotContains(t, n.order, "recorder")
	n.run(10 * time.Second)
	assert.Contains(t, n.order, "recorder")
}

func TestAPinnedRecorderIsKeptAndCostsNoOtherDetail(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.005, timeline.Recorder: 0.3})
	n.run(time.Minute)
	assert.NotZero(t, n.Shed()&timeline.Recorder)
	n.Pin(timeline.Recorder)
	n.run(time.Minute)
	n.order = nil
	n.run(time.Minute)
	assert.Empty(t, n.order)
	assert.Zero(t, n.Shed())
}
