package zoo

import (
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

// check asks that an incident be explained in every detail. The machine's own noise
// can be a cause too, or hide one, so an incident that is not gets two more runs.
// TestIncidents holds the first runs to the bar.
func check(t *testing.T, z *Zoo, o Options, in Incident, spans []explained.Span) {
	t.Helper()
	err := in.Check(spans)
	for try := 0; try < 2 && err != nil; try++ {
		t.Logf("%s is run again: %v", in.Name, err)
		err = in.Check(explain(t, z, o, in.Name))
	}
	if err != nil {
		t.Error(err)
	}
}

// A collector and an SDK take longer to start than most incidents to run, so a family shares
// them. With -run TestIncidents/NAME, each incident has its own.
func TestIncidents(t *testing.T) {
	z := open(t)
	alone := strings.Contains(flag.Lookup("test.run").Value.String(), "/")
	var all Tally
	for _, family := range families {
		shared := map[Options][]explained.Span{}
		for _, in := range family {
			t.Run(in.Name, func(t *testing.T) {
				o := Options{Rounds: 2}
				if in.Long {
					o.Rounds = 1
				}
				if alone {
					shared[o] = explain(t, z, o, in.Name)
				} else if shared[o] == nil {
					shared[o] = explain(t, z, o, named(family, func(other Incident) bool { return other.Long == in.Long })...)
				}
				spans := shared[o]
				tally, _ := in.Tally(spans) // check reports a fault that did not take place
				all.Add(tally)
				check(t, z, o, in, spans)
				if slow, controls, _ := in.pick(spans); testing.Verbose() {
					for _, span := range append(slow, controls...) {
						t.Log(harness.Describe(span))
					}
				}
			})
		}
	}
	t.Logf("of %d slow spans, from right to wrong: %v", all.Slow, all.Graded)
	if all.Slow > 100 {
		assert.GreaterOrEqual(t, 100*all.Graded[Right], 95*all.Slow)
		assert.LessOrEqual(t, all.Graded[Wrong], (all.Slow+99)/100)
	}
}

// One collector sees them in turn, so what it learnt of one must not colour the next.
func TestLookAlikesAreToldApart(t *testing.T) {
	var names []string
	for _, pair := range LookAlikes {
		names = append(names, pair[:]...)
	}
	z, o := open(t), Options{Rounds: 1}
	spans := explain(t, z, o, names...)
	for _, pair := range LookAlikes {
		t.Run(pair[0]+" and "+pair[1], func(t *testing.T) {
			check(t, z, o, Find(pair[0]), spans)
			check(t, z, o, Find(pair[1]), spans)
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
	z, o := open(t), Options{Rounds: 1, Config: config}
	spans := explain(t, z, o, names...)
	for _, name := range names {
		check(t, z, o, Find(name), spans)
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
	z, o := open(t), Options{Rounds: 3}
	check(t, z, o, in, explain(t, z, o, in.Name))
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
