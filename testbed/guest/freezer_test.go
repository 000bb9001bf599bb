//go:build guest

package guest

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Before 6.1, a task that cgroup v1 has frozen is marked in another way.
func (n *node) oldFreezer(t *testing.T) {
	span := n.suffer(t, "frozen")["frozen"]
	assert.Equal(t, "process.stopped", span.Text(attr.RootCause), harness.Describe(span))
}

// The shell leaves the group that it is born in, and freezes it.
func inOldFreezer() (work func() error, err error) {
	const script = `cd /freezer; echo 0 >cgroup.procs; echo FROZEN >cold/freezer.state; sleep 1; echo THAWED >cold/freezer.state`
	return func() error {
			return errors.Join(exec.Command("sh", "-ec", script).Start(), spin(500*time.Millisecond))
		},
		errors.Join(os.Mkdir("/freezer", 0o755), unix.Mount("none", "/freezer", "cgroup", 0, "freezer"),
			os.Mkdir("/freezer/cold", 0o755), os.WriteFile("/freezer/cold/cgroup.procs", []byte("0"), 0))
}
