package zoo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func grounds(t *testing.T) *Grounds {
	t.Helper()
	harness.Need(t, harness.Python())
	g, err := Prepare(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close()) })
	return g
}

func TestIncidents(t *testing.T) {
	g := grounds(t)
	for _, in := range Incidents {
		t.Run(in.Name, func(t *testing.T) {
			spans := harness.Run(t, g.Env, Command(in.Name)...)
			if err := in.Check(spans); err != nil {
				t.Error(err)
			}
		})
	}
}

// The scheduler's probes alone must be enough for a verdict.
func TestIncidentsWithTheSchedulerProbesAlone(t *testing.T) {
	g := grounds(t)
	config := harness.File(t, "config.yaml", `
receivers:
  ebpf:
    probes: {syscalls: {enabled: false}, sockets: {enabled: false}, block: {enabled: false}}`)
	var names []string
	for _, in := range Incidents {
		names = append(names, in.Name)
	}
	spans := harness.Run(t, append(g.Env, "ROUNDS=1"), append([]string{"--config", config, "--"}, Command(names...)...)...)
	for _, in := range Incidents {
		if err := in.Check(spans); err != nil && !in.NeedsProbes {
			t.Error(err)
		}
	}
	for _, span := range spans {
		assert.Empty(t, span.Text(attr.SyscallCount), "a count that was not made must not be given")
	}
}

func TestSyscallsAreCounted(t *testing.T) {
	harness.Need(t, harness.Python())
	span := harness.Run(t, []string{"ROUNDS=1"}, Command("stat_storm")...)[0]
	require.Equal(t, "stat_storm", span.Name())
	assert.InEpsilon(t, 20_000, span.Number(attr.SyscallCount), 0.03)
	assert.Regexp(t, `^(newfstatat|stat|statx|fstatat) x\d{5} [\d.]+ms$`, span.List(attr.SyscallTop)[0])
}

func TestAProgramThatSendsNoPidIsKnownByItsSocket(t *testing.T) {
	harness.Need(t, harness.Python())
	in := Incident{Name: "hot_loop", Cause: Incidents[0].Cause}
	assert.NoError(t, in.Check(harness.Run(t, []string{"NO_PID=1"}, Command(in.Name)...)))
}

func TestBlockRequestsBackADiskWait(t *testing.T) {
	spans := harness.Run(t, append(grounds(t).Env, "ROUNDS=1"), Command("direct_reads")...)
	var requests float64
	for _, span := range spans {
		if span.ParentSpanID() == spans[0].SpanID() && span.Text(attr.Cause) == "disk.io" {
			assert.Regexp(t, `^loop\d+$`, span.Text(attr.BlockDevice))
			requests += span.Number(attr.BlockRequests)
		}
	}
	assert.InDelta(t, 4000, requests, 2000, "of 4,000 reads, those in the longest episodes")
}
