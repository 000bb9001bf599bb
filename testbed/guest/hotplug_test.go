//go:build guest

package guest

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func plug(in int) error {
	return os.WriteFile("/sys/devices/system/cpu/cpu1/online", fmt.Append(nil, in), 0)
}

var cpusInTurn = []int{1, 0, 1}

const napsEach = 3

// Go reads two clocks for a span's start. A lone emulated CPU is often taken from it between the
// two, and the span then seems to end while its thread is off the CPU. Such a nap is unknown.
func (n *node) hotplug(t *testing.T) {
	spans := n.suffer(t, "hotplug")
	require.Len(t, spans, len(cpusInTurn)*napsEach+1, "as many as were sent")
	for turn := range cpusInTurn {
		var causes []string
		for nap := range napsEach {
			span := spans[fmt.Sprint("nap ", turn, nap)]
			causes = append(causes, span.Text(attr.RootCause))
			assert.Contains(t, []string{"sleep", "unknown"}, causes[nap], harness.Describe(span))
		}
		assert.Contains(t, causes, "sleep", "turn %d", turn)
	}
	assert.NotContains(t, n.Output(), "lost")
}

// followCPU naps on the second CPU, then on the first without it, and on the second again.
func followCPU() error {
	for turn, cpu := range cpusInTurn {
		var only unix.CPUSet
		only.Set(cpu)
		err := errors.Join(plug(cpu), unix.SchedSetaffinity(0, &only))
		for nap := range napsEach {
			err = errors.Join(err, apart(fmt.Sprint("nap ", turn, nap), rest))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
