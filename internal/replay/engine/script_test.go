package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
)

func TestAScriptSurvivesACallMoreOrLess(t *testing.T) {
	const lock, clock, write = 1, 3, 5
	var steps []*recording.Step
	for i, key := range []uint32{lock, clock, lock, write, lock, clock, write} {
		steps = append(steps, &recording.Step{Key: key, Time: time.Duration(i + 1), Deterministic: key == write, Clock: key != write})
	}
	s := newScripts(steps)[0]
	var times []time.Duration
	for _, key := range []uint32{lock, lock, lock, clock, write, clock, write} {
		step, _ := s.take(key, 0)
		if step == nil {
			step = &recording.Step{}
		}
		times = append(times, step.Time)
	}
	require.Equal(t, []time.Duration{1, 3, 0, 2, 4, 6, 7}, times)
}
