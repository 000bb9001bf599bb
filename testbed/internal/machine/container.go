package machine

import (
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Mount is an entry of a container's mounts, as the OCI runtime specification has it.
type Mount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type,omitempty"`
	Source      string   `json:"source"`
	Options     []string `json:"options,omitempty"`
}

// Container describes a container to run under runc. It has its own mounts, host name, IPC and view of the
// cgroups, and the /proc, /dev and read-only /sys that every runtime gives.
type Container struct {
	ID, Root string
	// Cgroup is the container's cgroup, relative to a new one that Start makes.
	Cgroup              string
	Args, Env           []string
	UID, GID            int64
	Capabilities        []string
	ReadOnly, Escalates bool
	HostPID             bool
	// Network names a network namespace in /run/netns. If it is empty, the container shares the test's network.
	Network     string
	Mounts      []Mount
	MemoryBytes int64

	*harness.Process
	state string
}

// Start runs the container until the test ends.
func (c *Container) Start(t *testing.T) {
	t.Helper()
	type object = map[string]any
	top, bundle := "underspan-"+rand.Text(), t.TempDir()
	c.state = filepath.Join(bundle, "state")
	namespaces := []object{{"type": "mount"}, {"type": "uts"}, {"type": "ipc"}, {"type": "cgroup"}}
	if !c.HostPID {
		namespaces = append(namespaces, object{"type": "pid"})
	}
	if c.Network != "" {
		namespaces = append(namespaces, object{"type": "network", "path": "/run/netns/" + c.Network})
	}
	resources := object{}
	if c.MemoryBytes > 0 {
		resources["memory"] = object{"limit": c.MemoryBytes}
	}
	spec, err := json.Marshal(object{
		"ociVersion": "1.0.2", "hostname": c.ID[:12], "root": object{"path": c.Root, "readonly": c.ReadOnly},
		"mounts": append([]Mount{
			{"/proc", "proc", "proc", nil}, {"/dev", "tmpfs", "tmpfs", []string{"mode=755"}}, {"/sys", "sysfs", "sysfs", []string{"ro"}},
		}, c.Mounts...),
		"process": object{
			"cwd": "/", "args": c.Args, "env": append(c.Env, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"), "user": object{"uid": c.UID, "gid": c.GID},
			"noNewPrivileges": !c.Escalates,
			"capabilities":    object{"bounding": c.Capabilities, "permitted": c.Capabilities, "effective": c.Capabilities},
		},
		"linux": object{
			"cgroupsPath": filepath.Join(top, c.Cgroup), "namespaces": namespaces, "resources": resources,
			"maskedPaths":   []string{"/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"},
			"readonlyPaths": []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(bundle, "config.json"), spec, 0o600))
	c.Process, err = harness.Start(nil, "runc", "--root", c.state, "run", "--bundle", bundle, c.ID)
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Kill()
		removeCgroups(t, top)
		if t.Failed() {
			t.Logf("%s said:\n%s", c.Args, c.Output())
		}
	})
	require.NoError(t, c.Await(func() bool { return c.Pid() != 0 }))
}

// Kill kills the container, and returns when it has gone.
func (c *Container) Kill() {
	_, _ = Try(nil, "runc", "--root", c.state, "kill", c.ID, "KILL") // fails if it has ended
	_ = c.Wait()                                                     // reports the signal
}

// Pid returns the pid of the container's first process, or 0 if that process does not run.
func (c *Container) Pid() int {
	var state struct {
		Pid    int
		Status string
	}
	if out, err := Try(nil, "runc", "--root", c.state, "state", c.ID); err != nil || json.Unmarshal([]byte(out), &state) != nil || state.Status != "running" {
		return 0
	}
	return state.Pid
}

// Exec wraps a command so that it runs inside the container.
func (c *Container) Exec(command ...string) []string {
	return append([]string{"runc", "--root", c.state, "exec", c.ID}, command...)
}

// removeCgroups removes the cgroup top and all below it in every hierarchy, since runc removes only the
// container's own.
func removeCgroups(t *testing.T, top string) {
	var ours []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path, "/"+top) {
			ours = append(ours, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(ours) {
		assert.Eventually(t, func() bool { err := os.Remove(dir); return err == nil || os.IsNotExist(err) }, harness.MaxWait, time.Millisecond, dir)
	}
}
