package governor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

const tick = 50 * time.Millisecond

// node models a node: each detail costs a share of its CPU while that detail is not shed. The
// scheduler's cost remains until the last resort.
type node struct {
	*Governor
	cpus  int
	costs map[timeline.Detail]float64
	spans bool
	order []string // the details in the order that they were shed
}

func newNode(costs map[timeline.Detail]float64) *node {
	n := &node{Governor: New(0.01), cpus: 2, costs: costs, spans: true}
	n.WantShortSpans()
	return n
}

// run returns the mean share of the node that watching took.
func (n *node) run(d time.Duration) float64 {
	var total time.Duration
	for range d / tick {
		s, shed := Sample{Elapsed: tick, CPUs: n.cpus, Spans: n.spans}, n.Shed()
		for detail, share := range n.costs {
			if shed&(detail|timeline.Scheduler) != 0 {
				continue
			}
			spent := scale(tick*time.Duration(n.cpus), share)
			total += spent
			if detail&(timeline.Groups|timeline.OutsideTimeline) == 0 {
				s.Collector += spent
			} else {
				s.Parts[detail.Index()] = probe.Usage{Time: spent, Busiest: spent}
			}
		}
		n.Observe(s)
		if n.Shed()&^shed != 0 {
			n.order = append(n.order, (n.Shed() &^ shed).Names()[0])
		}
	}
	return float64(total) / float64(d) / float64(n.cpus)
}

func TestNothingIsShedWithinTheBudgetNorForAShortBurst(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.004, timeline.Syscalls: 0.002})
	n.run(time.Minute)
	n.costs[timeline.Scheduler] = 0.04
	n.run(300 * time.Millisecond)
	assert.Empty(t, n.order)
}

func TestDetailGoesInOrderAsFarAsNeededAndComesBack(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{
		timeline.Scheduler: 0.004, timeline.Syscalls: 0.03, timeline.ShortSpans: 0.02, timeline.GoQueues: 0.01,
		timeline.Locks: 0.0001, timeline.Block: 0.02, timeline.TCP: 0.002,
	})
	n.run(3 * time.Second)
	assert.Equal(t, []string{"syscalls", "untraced", "short_spans", "go_queues", "block"}, n.order[:5], "the locks cost too little to be worth it")
	assert.Less(t, n.run(5*time.Minute), 0.01)
	assert.NotContains(t, n.order, "tcp")

	n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.0005}
	n.run(5 * time.Second)
	assert.Zero(t, n.Shed())
}

func TestUnwantedShortSpansGoFirstAndComeBackOnlyOnAQuietNode(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.0006, timeline.ShortSpans: 0.0003})
	n.Governor = New(0.01)
	n.run(time.Minute)
	assert.Empty(t, n.order)

	n.costs[timeline.ShortSpans] = 0.003
	n.run(10 * time.Minute)
	assert.Equal(t, []string{"short_spans"}, n.order)
	assert.Equal(t, timeline.ShortSpans, n.Shed())

	n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.0001}
	n.run(time.Second)
	assert.Zero(t, n.Shed())

	n = newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.003, timeline.Syscalls: 0.001, timeline.ShortSpans: 0.05})
	n.Governor = New(0.01)
	n.run(time.Minute)
	assert.Equal(t, []string{"short_spans"}, n.order, "nothing else need go")
	n.WantShortSpans()
	assert.Zero(t, n.Shed())
}

func TestNothingIsTriedInTheLullsOfANodeThatIsOverItsBudget(t *testing.T) {
	n := newNode(nil)
	for range 300 {
		n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.04, timeline.Syscalls: 0.04}
		n.run(300 * time.Millisecond)
		n.costs = nil
		n.run(600 * time.Millisecond)
	}
	assert.Equal(t, []string{"syscalls", "untraced", "short_spans", "go_queues"}, n.order)
}

func TestADetailThatCannotFitIsSeldomTried(t *testing.T) {
	for name, load := range map[string]func(*node){
		"far too costly": func(n *node) {
			n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.004, timeline.Syscalls: 0.05}
			n.run(5 * time.Second)
		},
		"a little too costly": func(n *node) {
			n.cpus, n.costs = 1, map[timeline.Detail]float64{timeline.Scheduler: 0.006, timeline.Syscalls: 0.005}
			n.run(5 * time.Second)
		},
		"bursts and lulls": func(n *node) {
			n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.006, timeline.Syscalls: 0.05}
			n.run(2 * time.Second)
			n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.001}
			n.run(3 * time.Second)
		},
	} {
		n := newNode(nil)
		for range time.Hour / (5 * time.Second) {
			load(n)
		}
		assert.Contains(t, n.order, "syscalls", name)
		assert.LessOrEqual(t, len(n.order), 12, name)

		n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.0001}
		n.run(5 * time.Second)
		assert.Zero(t, n.Shed(), name)
	}
}

func TestABusyNodeKeepsAProfilerWithinAQuarterOfTheBudget(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.02, timeline.Profiles: 0.2})
	n.run(time.Second) // it reads a program's symbols
	n.costs[timeline.Profiles] = 0.0024
	n.run(10 * time.Minute)
	assert.NotContains(t, n.order, "profiles")

	n.costs[timeline.Profiles] = 0.02
	n.run(time.Minute)
	assert.InDelta(t, 0.0225, n.run(10*time.Minute), 0.0005)
}

func TestOneProcessOnALargeNodeIsNotTaxed(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Syscalls: 0.4 / 64})
	n.cpus = 64
	assert.Less(t, 64*n.run(time.Minute), 0.005)
	assert.Greater(t, len(n.order), 2, "the probes are tried again now and then")
}

func TestTheJoinIsKeptUpToFiftyTimesTheBudget(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.08})
	n.run(time.Minute)
	assert.NotContains(t, n.order, "scheduler")
	n.costs[timeline.Scheduler] = 0.4
	assert.InDelta(t, 0.4, n.run(5*time.Minute), 0.001, "a node that does nothing but switch keeps its history")
	n.costs[timeline.Scheduler] = 0.9
	assert.InDelta(t, 0.5, n.run(5*time.Minute), 0.05)
}

func TestANodeWithNoSpansIsHeldToTheBudgetUntilOneComes(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.08})
	n.spans = false
	n.run(10 * time.Second)
	assert.NotContains(t, n.order, "scheduler")
	n.run(10 * time.Second)
	assert.InDelta(t, 0.01, n.run(5*time.Minute), 0.003)
	n.spans = true
	n.run(tick)
	assert.InDelta(t, 0.08, n.run(time.Minute), 0.001)
}

func TestAPinnedGroupAndAWholeBudgetShedNothing(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Syscalls: 0.05})
	n.run(time.Second)
	n.Pin(timeline.Syscalls)
	assert.InDelta(t, 0.05, n.run(time.Minute), 0.001)

	n = newNode(map[timeline.Detail]float64{timeline.Syscalls: 0.9})
	n.Governor = New(1)
	n.run(time.Minute)
	assert.Empty(t, n.order)
}

func TestLimits(t *testing.T) {
	var limits [Groups]Limit
	for i := range limits {
		limits[i].Sampling = 1
	}
	limits[timeline.Syscalls.Index()].Sampling = 0.2
	limits[timeline.Block.Index()] = Limit{Sampling: 1, Rate: 1000, Burst: 5000}
	l := NewLimiter(limits)
	var off timeline.Detail
	var runs, sampled, first int
	for n := range int(100 * time.Second / tick) {
		s := Sample{Elapsed: tick}
		if off&timeline.Block == 0 {
			s.Parts[timeline.Block.Index()].Runs, runs = 500, runs+500
		} else if first == 0 {
			first = n
		}
		off = l.Observe(s)
		if off&timeline.Syscalls == 0 {
			sampled++
		}
		assert.Zero(t, off&^(timeline.Block|timeline.Syscalls))
	}
	assert.Equal(t, 400, sampled)
	assert.InDelta(t, 100*1000, runs, 6000)
	assert.Equal(t, 12, first, "the burst is allowed")
}

func TestBusyThreadsAreThinnedOnlyFarOverTheBudgetAndSpareAPause(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.04, timeline.BusyThreads: 0.03})
	n.run(time.Minute)
	assert.NotContains(t, n.order, "busy_threads")

	n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.14, timeline.BusyThreads: 0.1}
	n.run(time.Minute)
	assert.Equal(t, "busy_threads", n.order[len(n.order)-1])
	assert.NotContains(t, n.order, "scheduler")

	n.costs = map[timeline.Detail]float64{timeline.Scheduler: 0.02}
	n.run(time.Minute)
	assert.Zero(t, n.Shed()&timeline.BusyThreads, "it comes back though the node is still over its budget")
}

func TestSyscallsGoAtHalfOfTheBudgetAndStayShedThroughALull(t *testing.T) {
	n := newNode(map[timeline.Detail]float64{timeline.Scheduler: 0.006, timeline.Syscalls: 0.002})
	n.Governor = New(0.01)
	n.run(20 * time.Second)
	assert.Equal(t, []string{"short_spans", "syscalls"}, n.order)

	n.costs[timeline.Scheduler] = 0.001
	n.run(5 * time.Second)
	assert.NotZero(t, n.Shed()&timeline.Syscalls)
	n.run(time.Minute)
	assert.Zero(t, n.Shed()&timeline.Syscalls)
}
