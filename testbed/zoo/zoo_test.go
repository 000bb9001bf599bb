package zoo

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func open(t *testing.T) *Zoo {
	t.Helper()
	harness.Need(t, harness.Python())
	z, err := Open()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, z.Close()) })
	return z
}

func explain(t *testing.T, z *Zoo, o Options, names ...string) []explained.Span {
	t.Helper()
	spans, err := z.Run(o, names...)
	require.NoError(t, err)
	return spans
}

func named(incidents []Incident, wanted func(Incident) bool) (names []string) {
	for _, in := range incidents {
		if wanted(in) {
			names = append(names, in.Name)
		}
	}
	return names
}

// TestIncidents proves that the probes record. The subtest of each incident fails if no round of it
// is explained, and the last subtest bounds the share of all rounds that are not. What is concluded
// from a recording is checked exactly in testbed/saved.
func TestIncidents(t *testing.T) {
	z := open(t)
	// A collector and an SDK take longer to start than most incidents to run, so a family shares them.
	recorded := map[string][]explained.Span{}
	record := func(t *testing.T, in Incident, family []Incident) []explained.Span {
		if recorded[in.Name] == nil {
			o := Options{Rounds: 2}
			if in.Long {
				o.Rounds = 1
			}
			names := named(family, func(other Incident) bool { return other.Long == in.Long })
			spans := explain(t, z, o, names...)
			for _, name := range names {
				recorded[name] = spans
			}
		}
		return recorded[in.Name]
	}

	// With -run TestIncidents/NAME, as in a rerun, the incident runs without its family.
	alone := strings.Contains(flag.Lookup("test.run").Value.String(), "/")
	for _, family := range families {
		for _, in := range family {
			t.Run(in.Name, func(t *testing.T) {
				together := family
				if alone {
					together = []Incident{in}
				}
				spans := record(t, in, together)
				assert.NoError(t, in.CheckLive(spans))
				if slow, controls, _ := in.pick(spans); testing.Verbose() {
					for _, span := range append(slow, controls...) {
						t.Log(harness.Describe(span))
					}
				}
			})
		}
	}

	t.Run("all together", func(t *testing.T) {
		var all Tally
		for _, family := range families {
			for _, in := range family {
				tally, _ := in.Tally(record(t, in, family)) // the incident's subtest reports a fault that did not take place
				all.Add(tally)
			}
		}
		t.Logf("of %d slow spans, from right to wrong: %v; %d controls were blamed", all.Slow, all.Graded, all.Blamed)
		require.GreaterOrEqual(t, all.Slow, len(Incidents))
		misses := errors.Join(all.Misses...)
		assert.GreaterOrEqual(t, 100*all.Graded[Right], 95*all.Slow, "under 95%% are right:\n%v", misses)
		assert.LessOrEqual(t, all.Graded[Wrong], (all.Slow+99)/100, "over 1%% are wrong:\n%v", misses)
		assert.LessOrEqual(t, 100*all.Blamed, 5*all.Slow, "over 5%% of the controls were blamed:\n%v", misses)
	})
}

// One collector sees the incidents in turn, so what it learnt of one must not colour the next.
func TestLookAlikesAreToldApart(t *testing.T) {
	var names []string
	for _, pair := range LookAlikes {
		names = append(names, pair[:]...)
	}
	spans := explain(t, open(t), Options{Rounds: 1}, names...)
	for _, pair := range LookAlikes {
		t.Run(pair[0]+" and "+pair[1], func(t *testing.T) {
			assert.NoError(t, Find(pair[0]).CheckLive(spans))
			assert.NoError(t, Find(pair[1]).CheckLive(spans))
		})
	}
}

// The scheduler's probes alone must be enough for a verdict.
func TestIncidentsWithTheSchedulerProbesAlone(t *testing.T) {
	config := harness.File(t, "config.yaml", `
receivers:
  ebpf:
    probes: {syscalls: &off {enabled: false}, sockets: *off, tcp: *off, block: *off, memory: *off, locks: *off}`)
	names := named(Incidents, func(in Incident) bool { return in.Basic })
	spans := explain(t, open(t), Options{Rounds: 1, Config: config}, names...)
	for _, name := range names {
		t.Run(name, func(t *testing.T) { assert.NoError(t, Find(name).CheckLive(spans)) })
	}
	for _, span := range spans {
		assert.Empty(t, span.Text(attr.SyscallCount), "a count that was not made must not be given")
	}
}

func TestEveryIncidentHasAnAnswer(t *testing.T) {
	harness.Need(t, harness.Python())
	p := harness.Background(t, nil, Command("--list")...)
	require.NoError(t, p.Wait())
	var written, answered []string
	for line := range strings.Lines(p.Output()) {
		name, _, _ := strings.Cut(line, ":")
		written = append(written, name)
	}
	for _, in := range Incidents {
		answered = append(answered, in.Name)
	}
	assert.ElementsMatch(t, written, answered)
}

func TestSyscallsAreCounted(t *testing.T) {
	harness.Need(t, harness.Python())
	span := harness.Run(t, []string{"ROUNDS=1"}, Command("stat_storm")...)[0]
	require.Equal(t, "stat_storm", span.Name())
	assert.InEpsilon(t, 20_000, span.Number(attr.SyscallCount), 0.03)
	assert.Regexp(t, `^(newfstatat|stat|statx|fstatat) x\d{5} [\d.]+ms$`, span.List(attr.SyscallTop)[0])
}

func TestAProgramThatSendsNoPidIsKnownByItsSocket(t *testing.T) {
	in := Find("hot_loop")
	t.Setenv("NO_PID", "1")
	assert.NoError(t, in.CheckLive(explain(t, open(t), Options{Rounds: 3}, in.Name)))
}

func TestBlockRequestsBackADiskWait(t *testing.T) {
	spans := explain(t, open(t), Options{Rounds: 1}, "direct_reads")
	var requests float64
	for _, span := range spans {
		if span.ParentSpanID() == spans[0].SpanID() && span.Text(attr.Cause) == "disk.io" {
			assert.Regexp(t, `^loop\d+$`, span.Text(attr.BlockDevice))
			requests += span.Number(attr.BlockRequests)
		}
	}
	assert.InDelta(t, 4000, requests, 2000, "of 4,000 reads, those in the longest episodes")
}
