package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The new root is built on a tmpfs that covers /proc, which is there on every
// machine and holds nothing that the view needs.
const (
	scratch = "/proc"
	root    = scratch + "/root"
)

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, strings.TrimPrefix(target, root), err)
	}
	return nil
}

func bindReadOnly(source, target string) error {
	if err := mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return mount(source, target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NODEV, "")
}

// mountPoints lists the mount points outside /proc, /sys and /dev, parents first.
func mountPoints() ([]string, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	return parseMountPoints(string(table)), err
}

func parseMountPoints(table string) []string {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	points := []string{"/"}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 4 && !strings.Contains(line, " - autofs ") {
			point := unescape.Replace(fields[4])
			if top, _, _ := strings.Cut(point[1:], "/"); top != "proc" && top != "sys" && top != "dev" {
				points = append(points, point)
			}
		}
	}
	slices.Sort(points)
	return slices.Compact(points)
}

func (s *Sandbox) mountAll() error {
	points, err := mountPoints()
	if err != nil {
		return err
	}
	if err := mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mount("tmpfs", scratch, "tmpfs", 0, ""); err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	for i, point := range points {
		// A mount that cannot be shown leaves its empty mount point.
		if err := overlay(point, scratch+"/"+strconv.Itoa(i)); err != nil && point == "/" {
			return err
		}
	}
	for _, step := range []func() error{
		devices,
		s.kernelFiles,
		func() error { return unix.Chdir(root) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return unix.Chdir("/") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func overlay(point, layer string) error {
	var stat unix.Stat_t
	if err := unix.Stat(point, &stat); err != nil {
		return err
	}
	if kind := stat.Mode & unix.S_IFMT; kind == unix.S_IFREG { // as a container's /etc/hosts is
		data, err := os.ReadFile(point)
		if err != nil {
			return err
		}
		return os.WriteFile(root+point, data, os.FileMode(stat.Mode&0o777))
	} else if kind != unix.S_IFDIR {
		return nil
	}
	for _, dir := range []string{layer + "/upper", layer + "/work"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	_ = unix.Chown(layer+"/upper", int(stat.Uid), int(stat.Gid))
	_ = unix.Chmod(layer+"/upper", stat.Mode&0o7777)
	lower := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace(point)
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", lower, layer)
	// Without redirects, a directory of the host's cannot be renamed.
	if mount("overlay", root+point, "overlay", unix.MS_NODEV, options+",redirect_dir=on") == nil {
		return nil
	}
	err := mount("overlay", root+point, "overlay", unix.MS_NODEV, options)
	if err != nil && point != "/" {
		return bindReadOnly(point, root+point)
	}
	return err
}

func devices() error {
	dev := root + "/dev"
	if err := mount("tmpfs", dev, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if err := os.WriteFile(filepath.Join(dev, name), nil, 0o666); err != nil {
			return err
		}
		if err := mount("/dev/"+name, filepath.Join(dev, name), "", unix.MS_BIND, ""); err != nil {
			return err
		}
		// A device still takes writes there, but its mode and owner are the host's.
		if err := mount(name, filepath.Join(dev, name), "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(target, filepath.Join(dev, name)); err != nil {
			return err
		}
	}
	for _, name := range []string{"shm", "pts"} {
		if err := unix.Mkdir(filepath.Join(dev, name), 0o1777); err != nil {
			return err
		}
	}
	return mount("devpts", dev+"/pts", "devpts", 0, "newinstance,ptmxmode=666")
}

func (s *Sandbox) kernelFiles() error {
	if err := mount("proc", root+"/proc", "proc", 0, ""); err != nil {
		return err
	}
	s.lastPID, _ = os.OpenFile(root+"/proc/sys/kernel/ns_last_pid", os.O_WRONLY, 0)
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs"} {
		if path := root + "/proc/" + name; unix.Access(path, unix.F_OK) == nil {
			if err := bindReadOnly(path, path); err != nil {
				return err
			}
		}
	}
	return mount("sysfs", root+"/sys", "sysfs", unix.MS_RDONLY, "")
}
