package packages

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

const systemd = "/lib/systemd/systemd"

type manager struct{ install, remove string }

// overlay returns a throw-away view of the root file system, in which systemd has no unit to start.
func overlay(t *testing.T) string {
	layers := t.TempDir()
	require.NoError(t, unix.Mount("tmpfs", layers, "tmpfs", 0, ""))
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(layers, unix.MNT_DETACH)) })
	for _, name := range []string{"upper", "work", "root"} {
		require.NoError(t, os.Mkdir(filepath.Join(layers, name), 0o755))
	}
	root := filepath.Join(layers, "root")
	require.NoError(t, unix.Mount("overlay", root, "overlay", 0, "lowerdir=/,upperdir="+layers+"/upper,workdir="+layers+"/work"))
	machine.Run(t, nil, "chroot", root, "sh", "-ec", `
		rm -rf /etc/systemd/system/* /lib/systemd/system/* /lib/systemd/system-generators /usr/sbin/policy-rc.d
		rm -f /bin/kill /usr/bin/kill # the packages do not depend on it
		for target in sysinit basic multi-user; do printf '[Unit]\nAllowIsolate=yes\n' >/lib/systemd/system/$target.target; done
		mkdir -p /opt/test`)
	return root
}

func testService(t *testing.T, file string, m manager) {
	root, sink := overlay(t), machine.NewSink(t, "127.0.0.1")
	installed := "/opt/test/" + filepath.Base(file)
	machine.Run(t, nil, "install", file, machine.Tenant(), root+"/opt/test")
	require.NoError(t, os.WriteFile(root+"/opt/test/narrowed.yaml", []byte(narrowed(t, sink, "kernel_store", "evidence")), 0o644))
	// It is installed before systemd runs, so that the targets can be narrowed before the service starts.
	machine.Run(t, nil, "chroot", root, "sh", "-ec", m.install+` "$0"
		sed -i '/^OTELCOL_OPTIONS=/s|"$| --config=/opt/test/narrowed.yaml"|' /etc/underspan/underspan.conf
		grep -q ^OTELCOL_OPTIONS=.*narrowed /etc/underspan/underspan.conf`, installed)

	host := &machine.Container{
		ID: harness.NewContainerID(), Root: root, Args: []string{systemd, "--unit=multi-user.target", "--log-target=null", "--default-standard-output=inherit"},
		Env: []string{"container=runc"}, Escalates: true,
		Mounts: []machine.Mount{{Destination: "/run", Type: "tmpfs", Source: "tmpfs"}, {Destination: "/sys/fs/cgroup", Type: "cgroup2", Source: "cgroup2"}},
	}
	for name := range strings.FieldsSeq("BPF PERFMON SYS_PTRACE SYS_ADMIN SETUID SETGID SETPCAP CHOWN DAC_OVERRIDE FOWNER FSETID KILL SYS_CHROOT") {
		host.Capabilities = append(host.Capabilities, "CAP_"+name)
	}
	// With no journal, the service's log goes to a file.
	require.NoError(t, os.MkdirAll(root+"/etc/systemd/system/underspan.service.d", 0o755))
	require.NoError(t, os.WriteFile(root+"/etc/systemd/system/underspan.service.d/log.conf", []byte("[Service]\nStandardOutput=append:/opt/test/log\n"), 0o644))
	log := func() string {
		text, _ := os.ReadFile(root + "/opt/test/log") // not there before the service starts
		return string(text)
	}
	host.Start(t)
	defer func() {
		if t.Failed() {
			t.Log(log())
		}
	}()
	sh := func(script string) string {
		return strings.TrimSpace(machine.Run(t, nil, host.Exec("sh", "-ec", script)...))
	}
	awaitStarts := func(n int) (pid string) {
		require.NoError(t, host.Await(func() bool { return strings.Count(log(), "Everything is ready") == n }))
		return sh("systemctl show --value --property MainPID underspan")
	}

	first := awaitStarts(1)
	assert.Equal(t, "underspan", sh("stat -c %U /proc/"+first))
	assert.Contains(t, sh("cat /proc/"+first+"/status"), "CapEff:\t000000c000080000\nCapBnd:\t000000c000080000", "BPF, PERFMON and SYS_PTRACE")
	assert.Equal(t, "infinity", sh("systemctl show --value --property LimitMEMLOCK underspan"))
	tenants(t, "/opt/test/tenant", host.Exec()...)
	span := awaitMainJob(t, sink)
	assert.Contains(t, sh("underspan control"), "scheduler")

	sh("systemctl reload underspan")
	assert.Equal(t, first, awaitStarts(2))
	assert.Contains(t, sh("underspan explain --store /var/lib/underspan "+span.TraceID().String()), "lock.file -> sleep")

	// Installed again, it keeps the settings and is restarted.
	sh(m.install + " " + installed)
	assert.NotEqual(t, first, awaitStarts(3))
	awaitMainJob(t, sink)

	last := sh("systemctl show --value --property MainPID underspan")
	sh(m.remove + " underspan-core")
	assert.Empty(t, sh("for path in /proc/"+last+" /usr/bin/underspan /etc/underspan/config.yaml /etc/systemd/system/*/underspan.service; do ls -d $path 2>/dev/null || true; done"))
	assert.NotEmpty(t, sh("ls /var/lib/underspan"))
}
