//go:build guest

package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

const (
	manyCPUs = 16
	// partnerDistance is odd, so that a CPU and its partner never share a ring buffer, however many there are.
	partnerDistance = 5
	handoverRounds  = 2
	// ownMetrics is the port of the collector's own metrics, in the zoo's network.
	ownMetrics = "8888"
)

// onCPU runs work in a thread of its own, on one CPU.
func onCPU(cpu int, work func() error) func() error {
	return func() error {
		runtime.LockOSThread() // and never unlocked, so the thread ends with the goroutine
		var only unix.CPUSet
		only.Set(cpu)
		if err := unix.SchedSetaffinity(0, &only); err != nil {
			return fmt.Errorf("moving to CPU %d: %w", cpu, err)
		}
		return work()
	}
}

// occupyEveryCPU has a thread on each CPU wake every so often and use a socket, so that every ring
// buffer has records in every drain. They go on until the test ends.
func occupyEveryCPU(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var threads errgroup.Group
	for cpu := range manyCPUs {
		threads.Go(onCPU(cpu, func() error {
			pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			for message := []byte{0}; err == nil && ctx.Err() == nil; {
				nanosleep(time.Duration(200+cpu) * time.Millisecond)
				_, sendErr := unix.Write(pair[0], message)
				_, err = unix.Read(pair[1], message)
				err = errors.Join(sendErr, err)
			}
			return errors.Join(err, unix.Close(pair[0]), unix.Close(pair[1]))
		}))
	}
	t.Cleanup(func() {
		stop()
		assert.NoError(t, threads.Wait())
	})
}

// nanosleep sleeps in the kernel, and not in Go's scheduler.
func nanosleep(length time.Duration) {
	for left := unix.NsecToTimespec(int64(length)); unix.Nanosleep(&left, &left) != nil; {
		continue
	}
}

// handOver has a span on each CPU in turn wait at a pipe for a thread that sleeps on another CPU.
func handOver() error {
	var pipe [2]int
	err := unix.Pipe(pipe[:])
	for i := 0; err == nil && i < handoverRounds*manyCPUs; i++ {
		var both errgroup.Group
		both.Go(onCPU((i+partnerDistance)%manyCPUs, func() error {
			nanosleep(400 * time.Millisecond)
			_, err := unix.Write(pipe[1], []byte{0})
			return err
		}))
		both.Go(onCPU(i%manyCPUs, func() error {
			return apart(fmt.Sprint("handover ", i), func() error {
				_, err := unix.Read(pipe[0], []byte{0})
				return err
			})
		}))
		err = both.Wait()
	}
	return err
}

// The chain is found only if the records of two ring buffers are merged.
func (n *node) handovers(t *testing.T) {
	spans := n.suffer(t, "handovers")
	require.Len(t, spans, handoverRounds*manyCPUs+1, "as many as were sent")
	for cpu := range manyCPUs {
		var chains, shown []string
		for round := range handoverRounds {
			span := spans[fmt.Sprint("handover ", round*manyCPUs+cpu)]
			chains, shown = append(chains, strings.Join(span.List(attr.Chain), " ")), append(shown, harness.Describe(span))
		}
		assert.Contains(t, chains, "pipe.backpressure sleep", "CPU %d: %s", cpu, shown)
	}
}

// logSpread shows how the work so far fell on the CPUs.
func logSpread(t *testing.T) {
	fs, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	stat, err := fs.Stat()
	require.NoError(t, err)
	var seconds []float64
	for cpu := range int64(manyCPUs) {
		seconds = append(seconds, stat.CPU[cpu].User)
	}
	t.Logf("seconds in user mode, by CPU: %.1f", seconds)
}

func (n *node) nothingLost(t *testing.T) {
	assert.EqualValues(t, manyCPUs, findMap(t, "records").MaxEntries(), "a ring buffer for each CPU")
	fetch := harness.Background(t, []string{role + "=fetch"}, n.within("/init", "http://127.0.0.1:"+ownMetrics+"/metrics")...)
	require.NoError(t, fetch.Wait())
	sum := func(prefix string) (sum float64) {
		for line := range strings.Lines(fetch.Output()) {
			if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
				value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
				require.NoError(t, err, line)
				sum += value
			}
		}
		return sum
	}
	t.Logf("%.0f records, %.0f spans", sum("otelcol_ebpf_records"), sum("otelcol_causal_spans"))
	assert.Positive(t, sum("otelcol_ebpf_records"))
	assert.Positive(t, sum("otelcol_causal_spans"))
	for _, name := range []string{"otelcol_ebpf_lost_records", "otelcol_ebpf_unwatched_threads", "otelcol_causal_refused_chunks"} {
		assert.Zero(t, sum(name), name)
	}
}

// fetch prints a page.
func fetch(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}
