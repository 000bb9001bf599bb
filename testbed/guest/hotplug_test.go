//go:build guest

package guest

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func plug(in int) error {
	return os.WriteFile("/sys/devices/system/cpu/cpu1/online", fmt.Append(nil, in), 0)
}

func (n *node) hotplug(t *testing.T) {
	spans := n.suffer(t, "hotplug")
	require.Len(t, spans, 4, "as many as were sent")
	for _, span := range spans {
		assert.Equal(t, "sleep", span.Text(attr.RootCause), harness.Describe(span))
	}
	assert.NotContains(t, n.Output(), "lost")
}

// followCPU naps on the second CPU, then on the first without it, and on the second again.
func followCPU() error {
	// Go reads two clocks for a span's start. After an unplug the emulator can be so slow
	// between them that the span would seem to end before its nap does.
	nap := func() error { return errors.Join(rest(), spin(5*time.Millisecond)) }
	for i, cpu := range []int{1, 0, 1} {
		var only unix.CPUSet
		only.Set(cpu)
		if err := errors.Join(plug(cpu), unix.SchedSetaffinity(0, &only), apart(fmt.Sprint("nap ", i), nap)); err != nil {
			return err
		}
	}
	return nil
}
