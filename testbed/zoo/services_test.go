package zoo

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// waves makes over 400 requests.
const waves = 13

func needServices(t *testing.T) {
	t.Helper()
	harness.Need(t, harness.Python(), harness.Path("bin", "gohttp"), harness.Path(".tools", "java", "classes"))
}

func TestConcurrentRequestsEachGetTheirOwnCause(t *testing.T) {
	needServices(t)
	for _, service := range Services {
		t.Run(service.Name, func(t *testing.T) {
			score, err := service.Measure(waves, 1)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, 100*score.Right, 95*score.Total(), score.Describe())
			assert.LessOrEqual(t, 100*score.Wrong, score.Total(), score.Describe())
		})
	}
}

func TestRequestsOnVirtualThreadsEachGetTheirOwnCause(t *testing.T) {
	needServices(t)
	harness.Need(t, newerJava())
	score, err := VirtualThreads.Measure(waves, 1)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, 100*score.Right, 95*score.Total(), score.Describe())
	assert.LessOrEqual(t, 100*score.Wrong, score.Total(), score.Describe())
}

// verdicts sends a wave some times over, and returns the server spans of each
// request with the trace ids of its wave.
func verdicts(t *testing.T, program string, times int, wave ...Request) (spans [][]Miss) {
	t.Helper()
	needServices(t)
	r, err := Service{program: program, Waits: loopWaits}.Start()
	require.NoError(t, err)
	where := map[[16]byte][2]int{}
	for i := range times {
		traces, err := r.Wave(wave)
		assert.NoError(t, err)
		for j, trace := range traces {
			where[trace] = [2]int{i, j}
		}
		spans = append(spans, make([]Miss, len(wave)))
	}
	all, err := r.Stop()
	require.NoError(t, err)
	for _, span := range all {
		if at, ok := where[span.TraceID()]; ok && span.Kind().String() == "Server" {
			spans[at[0]][at[1]] = Miss{wave[at[1]].Fault, span}
		}
	}
	return spans
}

func TestARequestThatWaitsForTheLoopNamesTheOneThatHadIt(t *testing.T) {
	for _, program := range []string{"node", "fastapi"} {
		t.Run(program, func(t *testing.T) {
			const soon = 40 * time.Millisecond
			// Another timer of the loop's can hide when a request's own was due, so a
			// wave may say unknown.
			const times = 8
			named := map[string]int{}
			for _, wave := range verdicts(t, program, times,
				Request{Fault: "cpu", Lasts: 300 * time.Millisecond, After: soon / 2},
				Request{Fault: "sleep", Lasts: soon}, Request{Fault: "peer", Lasts: soon},
			) {
				for _, victim := range wave[1:] {
					if victim.Text(attr.RootCause) == cause.RuntimeScheduler.String() {
						assert.Contains(t, []string{wave[0].TraceID().String(), ""}, victim.Text(attr.CulpritTraceID))
						if victim.Text(attr.CulpritTraceID) != "" {
							named[victim.Fault]++
						}
					}
					assert.NotEqual(t, cause.CPUUser.String(), victim.Text(attr.RootCause), harness.Describe(victim.Span))
				}
			}
			assert.GreaterOrEqual(t, named["peer"], times-2)
			assert.Positive(t, named["sleep"])
		})
	}
}

func TestAHandOffToAPoolIsAWaitAndNotAnotherRequestsWork(t *testing.T) {
	wave := []Request{{Fault: "cpu", Lasts: 200 * time.Millisecond}}
	for range Concurrency - 1 {
		wave = append(wave, Request{Fault: "handoff", Lasts: 200 * time.Millisecond})
	}
	for _, spans := range verdicts(t, "java", 2, wave...) {
		for _, span := range spans[1:] {
			assert.Contains(t, []string{"lock.futex", "unknown"}, span.Text(attr.Wait), harness.Describe(span.Span))
			assert.NotEqual(t, cause.CPUUser.String(), span.Text(attr.RootCause), harness.Describe(span.Span))
		}
	}
}
