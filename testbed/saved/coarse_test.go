package saved

import (
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/testbed/zoo"
)

const coarseLimitMiB = 9

func firstSpan(batch ptrace.Traces) ptrace.Span {
	return batch.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}

// thenBusy has the larger processes of the evidence go on to fill the timeline with waits of one length, before
// its spans arrive. That pushes its history into the first tier whose grain is longer than those waits.
func thenBusy(t *testing.T, e Evidence, wait time.Duration) (busy Evidence) {
	var last timeline.Chunk
	runs := map[record.PID]int{}
	for ; envelope.Is(firstSpan(e[0])); e = e[1:] {
		var err error
		last, err = envelope.Unwrap(firstSpan(e[0]))
		require.NoError(t, err)
		for r, rest, err := record.Next(last.Records); err == nil; r, rest, err = record.Next(rest) {
			if r.Type() == record.TypeRun {
				runs[r.PID()]++
			}
		}
		busy = append(busy, e[0])
	}
	const threads, perChunk, chunks = 64, 64, 32
	most := slices.Max(slices.Collect(maps.Values(runs)))
	maps.DeleteFunc(runs, func(_ record.PID, n int) bool { return n < most/10 })
	all, le := slices.Sorted(maps.Keys(runs)), binary.LittleEndian
	r := make([]byte, layout.AtWaitParties)
	for range chunks {
		last.Sequence, last.From, last.Records, last.Last = last.Sequence+1, last.Read, make([]byte, 0, threads*perChunk*len(r)), false
		for range perChunk {
			last.Read = last.Read.Add(wait)
			for i := range threads {
				r[layout.AtHeaderType] = byte(record.TypeWait)
				le.PutUint16(r[layout.AtHeaderSize:], uint16(len(r)))
				le.PutUint32(r[layout.AtHeaderPID:], uint32(all[i%len(all)]))
				le.PutUint32(r[layout.AtHeaderTID:], uint32(1<<23+i))
				le.PutUint64(r[layout.AtHeaderTime:], uint64(last.Read))
				le.PutUint64(r[layout.AtHeaderDuration:], uint64(wait))
				last.Records = append(last.Records, r...)
			}
		}
		last.To = last.Read
		busy = append(busy, envelope.Wrap(last))
	}
	return append(busy, e...)
}

func explainCoarsened(t *testing.T, name string, wait time.Duration) []explained.Span {
	e, err := Load(filepath.Join("testdata", name+".otlp.zst"))
	require.NoError(t, err)
	return explainWith(t, thenBusy(t, e, wait), func(c *causalprocessor.Config) { c.ExplainAll, c.Memory.LimitMiB = true, coarseLimitMiB })
}

func TestVerdictsSurviveCoarsening(t *testing.T) {
	if testing.Short() || *recording {
		t.Skip("it takes ten seconds, and reads all of the evidence")
	}
	for _, c := range []struct {
		wait     time.Duration
		minRight int // in percent
	}{{time.Microsecond, 90}, {9 * time.Millisecond, 85}} {
		t.Run(fmt.Sprint("behind waits of ", c.wait), func(t *testing.T) {
			t.Parallel()
			var total zoo.Tally
			coarse := 0
			for _, in := range zoo.Incidents {
				spans := explainCoarsened(t, filepath.Join("incidents", in.Name), c.wait)
				tally, err := in.Tally(spans)
				require.NoError(t, err, in.Name)
				assert.Zero(t, tally.Graded[zoo.Wrong], "%s: %v", in.Name, tally.Misses)
				total.Add(tally)
				if slices.ContainsFunc(spans, func(s explained.Span) bool { return s.Text(attr.Missing) == attr.MissingShortSlices }) {
					coarse++
				}
			}
			t.Logf("%d of %d right, and %d incidents coarsened", total.Graded[zoo.Right], total.Slow, coarse)
			assert.GreaterOrEqual(t, 10*coarse, 8*len(zoo.Incidents))
			assert.GreaterOrEqual(t, 100*total.Graded[zoo.Right], c.minRight*total.Slow)
			for _, service := range zoo.Services {
				spans := explainCoarsened(t, filepath.Join("services", fileOf(service)), c.wait)
				score, err := zoo.ScoreOf(spans, faultsOf(spans))
				require.NoError(t, err)
				t.Logf("%s: %d of %d right", service.Name, score.Right, score.Total())
				assert.GreaterOrEqual(t, 100*score.Right, 95*score.Total(), "%s: %s", service.Name, score.Describe())
				assert.LessOrEqual(t, 100*score.Wrong, score.Total(), "%s: %s", service.Name, score.Describe())
			}
		})
	}
}
