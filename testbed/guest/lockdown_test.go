//go:build guest

package guest

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// lockDown leaves securityfs unmounted, as it is in a container.
func lockDown(t *testing.T, mode string) {
	const dir = "/sys/kernel/security"
	require.NoError(t, unix.Mount("none", dir, "securityfs", 0, ""))
	require.NoError(t, os.WriteFile(dir+"/lockdown", []byte(mode), 0))
	require.NoError(t, unix.Unmount(dir, 0))
}

func doctor(capabilities ...uintptr) (string, error) {
	cmd := exec.Command(harness.Underspan(), "doctor", "--metrics=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}, AmbientCaps: capabilities}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func lockdown(t *testing.T) {
	lockDown(t, "integrity")
	least := []uintptr{unix.CAP_BPF, unix.CAP_PERFMON}
	if strings.HasPrefix(probe.KernelRelease(), "5.10.") {
		require.NoError(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 64 << 10, Max: 64 << 10}))
		out, err := doctor(least...)
		assert.Error(t, err)
		assert.Contains(t, out, "grant CAP_SYS_RESOURCE")
		least = append(least, unix.CAP_SYS_RESOURCE)
	}
	out, err := doctor(least...)
	t.Log(out)
	assert.NoError(t, err)
	groups, _, _ := strings.Cut(out, "Environment")
	assert.NotContains(t, groups, "MISSING")
	assert.Contains(t, out, "ok       tick_sampling")
	if strings.HasPrefix(probe.KernelRelease(), "6.1.") {
		assert.Regexp(t, `upstream 6\.1\.\d{3} has the fix; its code cannot be read: .*hidden`, out)
	}

	lockDown(t, "confidentiality")
	n := startNode(t, &node{})
	assert.Equal(t, "no_probes", n.suffer(t, "nap")["nap"].Text(attr.Unexplained))
	assert.Equal(t, 1, strings.Count(n.Output(), "locked down for confidentiality; boot with lockdown=integrity"), n.Output())
	out, err = doctor(least...)
	assert.Error(t, err)
	assert.Contains(t, out, "MISSING  lockdown")
}
