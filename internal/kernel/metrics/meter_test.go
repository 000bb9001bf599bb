package metrics

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

// kernel is a Source whose cells and threads are written out. No process has its pids.
type kernel struct {
	now      time.Time
	attached time.Duration
	cells    []probe.Cell
	threads  []probe.Thread
	owners   map[probe.OwnerID]probe.Owner
}

const noPID = 1 << 23

func (k *kernel) Urgent() bool { return false }

func (k *kernel) Take(each func(probe.Cell)) (uint64, error) {
	for _, c := range k.cells {
		each(c)
	}
	k.cells = nil
	return 0, nil
}

func (k *kernel) Census(each func(probe.Thread)) error {
	for _, t := range k.threads {
		each(t)
	}
	return nil
}

func (k *kernel) Owner(id probe.OwnerID) (probe.Owner, bool) { o, ok := k.owners[id]; return o, ok }
func (k *kernel) File(label uint64) string                   { return fmt.Sprint("/file", label>>2) }
func (k *kernel) Attached() (record.Time, []time.Duration) {
	return record.Time(k.now.UnixNano()), slices.Repeat([]time.Duration{k.attached}, len(probe.Groups))
}

type rig struct {
	kernel
	*Meter
}

func newRig(o Options) *rig {
	r := &rig{kernel: kernel{now: time.Unix(1000, 0), owners: map[probe.OwnerID]probe.Owner{}}}
	r.Meter = New(&r.kernel, o, r.now)
	return r
}

var roomy = Options{MaxPrograms: 100, MaxSeries: 100}

func (r *rig) process(executable string) probe.OwnerID {
	id := probe.OwnerID(10 + len(r.kernel.owners))
	r.kernel.owners[id] = probe.Owner{PID: noPID + record.PID(id), Executable: executable}
	return id
}

func (r *rig) count(owner probe.OwnerID, m probe.Measure, label, amount uint64) {
	r.cells = append(r.cells, probe.Cell{Owner: owner, Measure: m, Label: label, Bucket: bucketOf(time.Duration(amount)), Count: 1, Sum: amount})
}

// after collects, and returns the metrics of one name.
func (r *rig) after(t require.TestingT, d time.Duration, name string) (found []pmetric.Metric) {
	r.now = r.now.Add(d)
	batches, err := r.Collect(r.now)
	require.NoError(t, err)
	for _, batch := range batches {
		for _, resource := range batch.ResourceMetrics().All() {
			for _, m := range resource.ScopeMetrics().At(0).Metrics().All() {
				if m.Name() == name {
					found = append(found, m)
				}
			}
		}
	}
	return found
}

// lines shows each point as its attributes' values and its own.
func lines(metrics []pmetric.Metric) (all []string) {
	for _, m := range metrics {
		var points pmetric.NumberDataPointSlice
		if m.Type() == pmetric.MetricTypeSum {
			points = m.Sum().DataPoints()
		} else {
			points = m.Gauge().DataPoints()
		}
		for _, p := range points.All() {
			var words []string
			for key, value := range p.Attributes().All() {
				if key == "otel.metric.overflow" {
					words = append(words, "overflow")
				} else if key != "process.executable.name" {
					words = append(words, value.AsString())
				}
			}
			value := fmt.Sprint(p.DoubleValue() + float64(p.IntValue()))
			if p.Flags().NoRecordedValue() {
				value = "ends"
			}
			all = append(all, strings.Join(append(words, value), " "))
		}
	}
	slices.Sort(all)
	return all
}

func TestProcessesOfOneProgramShareTheirSeries(t *testing.T) {
	r := newRig(roomy)
	for range 3 {
		r.count(r.process("nginx"), probe.Faults, 0, 10)
	}
	assert.Equal(t, []string{"nginx minor 30"}, lines(r.after(t, time.Second, faults.name)))
	r.count(r.process("nginx"), probe.Faults, 0, 5)
	r.count(9, probe.Faults, 0, 7) // an owner that the kernel has forgotten
	assert.Equal(t, []string{"nginx minor 35", "overflow 7"}, lines(r.after(t, time.Second, faults.name)))
}

func TestAProgramEndsWithItsLastProcess(t *testing.T) {
	r := newRig(roomy)
	idle, gone := r.process("idle"), r.process("gone")
	r.count(idle, probe.Faults, 0, 1)
	r.count(gone, probe.Faults, 0, 2)
	r.kernel.threads = []probe.Thread{{Owner: idle}}
	r.after(t, time.Second, "")
	assert.Equal(t, []string{"gone minor ends", "idle minor 1"}, lines(r.after(t, forgetAfter+time.Second, faults.name)))
	assert.Equal(t, []string{"idle minor 1"}, lines(r.after(t, time.Second, faults.name)))
	assert.Len(t, r.seriesTable.resources, 1)
	assert.Equal(t, 1, r.seriesTable.open[faults])
}

func TestShortLivedProgramsLeaveRoomForAService(t *testing.T) {
	r := newRig(Options{MaxPrograms: 4, MaxSeries: 100})
	for i := range 1000 {
		r.count(r.process(fmt.Sprint("test", i)), probe.Faults, 0, 1)
	}
	r.after(t, time.Second, "")
	service := r.process("shop")
	r.kernel.threads = []probe.Thread{{Owner: service}}
	r.count(service, probe.Faults, 0, 5)
	assert.Equal(t, []string{"overflow 998", "shop minor 5", "test0 minor 1", "test1 minor 1"}, lines(r.after(t, time.Second, faults.name)))
}

func TestAHeavyFileTakesTheSeriesOfALightOne(t *testing.T) {
	r := newRig(Options{MaxPrograms: 10, MaxSeries: 2 * rankedShare})
	db := r.process("db")
	wait := func() {
		for file, seconds := range []uint64{1, 5, 9} {
			r.count(db, probe.FileWait, uint64(file)<<2|1, seconds*1e9)
		}
	}
	wait()
	assert.Equal(t, []string{"db read /file0 1", "db read /file1 5", "overflow 9"}, lines(r.after(t, time.Second, fileWait.name)))
	assert.Equal(t, []string{"db read /file0 ends", "db read /file1 5", "db read /file2 0", "overflow 9"}, lines(r.after(t, rankEvery, fileWait.name)))
	wait()
	assert.Equal(t, []string{"db read /file1 10", "db read /file2 9", "overflow 10"}, lines(r.after(t, time.Second, fileWait.name)))
}

func TestALevelThatIsNotMeasuredEnds(t *testing.T) {
	r := newRig(roomy)
	shop := r.process("shop")
	for range 2 {
		r.count(shop, probe.TCPState, unix.BPF_TCP_CLOSE_WAIT, 3)
		assert.Equal(t, []string{"shop close_wait tcp 3"}, lines(r.after(t, time.Second, tcpStates.name)))
	}
	assert.Equal(t, []string{"shop close_wait tcp ends"}, lines(r.after(t, time.Second, tcpStates.name)))
}

func TestCoverageIsOfTheInterval(t *testing.T) {
	r := newRig(roomy)
	r.kernel.attached += 10 * time.Second
	assert.Contains(t, lines(r.after(t, 10*time.Second, coverage.name)), "tcp 1")
	r.kernel.attached += time.Second
	assert.Contains(t, lines(r.after(t, 4*time.Second, coverage.name)), "tcp 0.25")
}

func TestEveryTimeLiesInItsBucket(t *testing.T) {
	for _, explicit := range []bool{false, true} {
		for d := time.Duration(1); d < time.Hour; d += d/3 + 1 {
			r := newRig(Options{MaxPrograms: 2, MaxSeries: 1, Explicit: explicit})
			r.count(r.process("shop"), probe.UnixRTT, 0, uint64(d))
			m := r.after(t, time.Second, unixRTT.name)[0]
			var low, high float64
			if explicit {
				p := m.Histogram().DataPoints().At(0)
				bounds, i := slices.Concat([]float64{0}, p.ExplicitBounds().AsRaw(), []float64{math.Inf(1)}), slices.Index(p.BucketCounts().AsRaw(), 1)
				low, high = bounds[i], bounds[i+1]
			} else {
				i := float64(m.ExponentialHistogram().DataPoints().At(0).Positive().Offset())
				low, high = math.Exp2(i/perOctave), math.Exp2((i+1)/perOctave)
			}
			require.True(t, low < d.Seconds() && d.Seconds() <= high, "%s is in (%g, %g]", d, low, high)
		}
	}
}

func TestFrequencyComesFromCpufreqWhereThatIs(t *testing.T) {
	r := newRig(roomy)
	r.cpus.sys = t.TempDir()
	dir := filepath.Join(r.cpus.sys, "devices/system/cpu/cpu0/cpufreq")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "scaling_cur_freq"), []byte("800000\n"), 0o644))
	assert.Equal(t, []string{"0 8e+08"}, lines(r.after(t, time.Second, cpuFrequency.name)))
}

func TestTheManualHasEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/metrics.md")
	require.NoError(t, err)
	for _, m := range catalog {
		name := strings.ReplaceAll(m.name, ".", "_") + map[string]string{"s": "_seconds", "By": "_bytes", "Hz": "_hertz", "1": "_ratio"}[m.unit]
		if m.kind == counter {
			name += "_total"
		}
		_, row, found := strings.Cut(string(manual), fmt.Sprintf("| `%s` | `%s`", m.name, name))
		assert.True(t, found, name)
		for _, key := range m.keys {
			row, _, _ = strings.Cut(row, "\n")
			assert.True(t, strings.Contains(row, key) || strings.Contains(row, "the same"), "%s of %s", key, name)
		}
	}
}

// A node's second: 100 programs, each with 20 syscalls in 10 buckets.
func BenchmarkMeter(b *testing.B) {
	r := newRig(Options{MaxPrograms: 500, MaxSeries: 5000})
	for i := range 100 {
		owner := r.process(fmt.Sprint("program", i))
		for n := range uint64(200) {
			r.count(owner, probe.Call, n/10, 1000<<(n%10))
		}
	}
	cells := r.cells
	b.Run("gather", func(b *testing.B) {
		for b.Loop() {
			r.cells = cells
			require.NoError(b, r.Gather(r.now))
		}
	})
	b.Run("collect", func(b *testing.B) {
		for b.Loop() {
			r.cells = cells
			r.after(b, time.Second, "")
		}
	})
}
