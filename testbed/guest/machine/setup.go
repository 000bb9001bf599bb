package machine

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SetUp is the first thing that a guest's init does: it mounts the kernel's file systems, and brings loopback up.
// The program then starts anew, since some packages read /proc as they begin.
func SetUp() error {
	if _, err := os.Stat("/proc/self"); err == nil {
		return nil
	}
	errs := []error{os.MkdirAll("/tmp", 0o777)}
	for _, m := range [][2]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"cgroup2", "/sys/fs/cgroup"}} {
		errs = append(errs, os.MkdirAll(m[1], 0o755), unix.Mount("none", m[1], m[0], 0, ""))
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	defer unix.Close(socket)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	err = errors.Join(append(errs, err, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback),
		os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+memory"), 0))...)
	if err != nil {
		return err
	}
	return unix.Exec("/init", os.Args, os.Environ())
}

// TurnOff powers the guest off. It is the last thing that a guest's init does.
func TurnOff() {
	_ = unix.IoctlSetInt(unix.Stdout, unix.TCSBRK, 1) // waits until the console has shown all
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
}
