package join_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestAnExaminedTraceTakesItsSendersEarlierSpansOnce(t *testing.T) {
	for name, short := range map[string]int{"most spans are long": 0, "most spans are short": 8} {
		t.Run(name, func(t *testing.T) {
			b := tt.New()
			for _, pid := range []record.PID{10, 20} {
				b.Thread(pid, record.TID(pid)).Run(100 * ms)
			}
			tl := b.Timeline(time.Second)
			ofTrace := func(trace byte, from, to time.Duration) join.Span {
				s := span(from, to)
				s.Trace[0] = trace
				return s
			}
			open := func(pid int64, spans ...join.Span) *join.Batch {
				batch := &join.Batch{Spans: spans, Short: 5 * ms}
				batch.Open(tl, join.Sender{PID: pid})
				return batch
			}
			spans := []join.Span{ofTrace(1, 10*ms, 20*ms), ofTrace(2, 20*ms, 30*ms), ofTrace(3, 30*ms, 40*ms), ofTrace(4, 40*ms, 50*ms)}
			for range short {
				spans = append(spans, ofTrace(9, 50*ms, 51*ms))
			}
			var backlog join.Backlog
			earlier := open(10, spans...)
			earlier.Examine(0)
			backlog.Keep(earlier)
			take := func(pid int64, trace byte) (taken []join.Span) {
				later := open(pid, ofTrace(trace, ms, 90*ms), ofTrace(4, ms, 90*ms))
				later.Examine(0)
				for _, relatives := range backlog.TakeRelatives(later) {
					for _, i := range relatives.Positions {
						taken = append(taken, relatives.Batch[i])
					}
				}
				return taken
			}
			assert.Empty(t, take(10, 1), "it was examined when it came")
			assert.Empty(t, take(20, 2), "another process")
			assert.Equal(t, spans[1:2], take(10, 2))
			assert.Empty(t, take(10, 2), "it has been taken")
			assert.Equal(t, spans[2:3], take(10, 3))
		})
	}
}
