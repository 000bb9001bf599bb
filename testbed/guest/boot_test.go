//go:build guest

package guest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// This binary is the test on the host, the guest's init, and the traced program.
const role = "UNDERSPAN_ROLE"

func inGuest() bool { return os.Getenv(role) == "init" && os.Getpid() == 1 }

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(role) == "program":
		if err := suffer(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	case os.Getenv(role) == "sleeper":
		sleeper(os.Args[1])
	case inGuest():
		if err := boot(); err != nil {
			log.Print(err)
		} else {
			fmt.Println("the guest's status is", m.Run())
		}
		_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
	default:
		m.Run()
	}
}

func boot() error {
	var errs []error
	for _, m := range [][2]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"tmpfs", "/tmp"}, {"cgroup2", "/sys/fs/cgroup"}} {
		errs = append(errs, os.MkdirAll(m[1], 0o755), unix.Mount("none", m[1], m[0], 0, ""))
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	return errors.Join(append(errs, err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback),
		os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+memory"), 0))...)
}

func TestGuest(t *testing.T) {
	if inGuest() {
		t.Run("the whole node", wholeNode)
		t.Run("want of memory", wantOfMemory)
		t.Run("live probes", liveProbes)
		return
	}
	kernel, root := harness.Path(".tools", "kernel", "vmlinuz"), t.TempDir()
	harness.Need(t, kernel)
	self, err := os.Executable()
	require.NoError(t, err)
	image := filepath.Join(t.TempDir(), "initramfs")
	pack := exec.Command("sh", "-ec", `mkdir bin; cp "$1" init; cp "$2" bin/; find . | cpio -o -H newc --quiet >"$3"`, "sh", self, harness.Underspan(), image)
	pack.Dir = root
	out, err := pack.CombinedOutput()
	require.NoError(t, err, "%s", out)

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	// With a thread for each CPU, QEMU can miss the kernel's patching of its own code.
	out, err = exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg,thread=single", "-smp", "2", "-m", "1024", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", kernel, "-initrd", image, "-append", "console=ttyS0 quiet panic=-1 "+role+"=init -- -test.v -test.run="+flag.Lookup("test.run").Value.String()).CombinedOutput()
	t.Logf("%s", out)
	require.NoError(t, err)
	require.True(t, strings.Contains(string(out), "the guest's status is 0"), "the guest's tests failed")
}
