// Package fault injects real faults. Each goes into a cgroup, a loop device or a
// process that is made for it, and is gone after Close.
package fault

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroup is a group of our own, in one controller's hierarchy.
type Cgroup struct {
	Dir string
	// Home is the directory of the cgroup that the members came from. Close moves them back to it.
	Home    string
	unified bool
}

// newCgroup takes the controller's names in v1 and in v2.
func newCgroup(v1, v2 string) (*Cgroup, error) {
	c, root := &Cgroup{}, filepath.Join(cgroupRoot, v1)
	if _, err := os.Stat(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		c.unified, root = true, cgroupRoot
		if err := write(filepath.Join(root, "cgroup.subtree_control"), "+"+v2); err != nil {
			return nil, fmt.Errorf("turning on the %s controller: %w", v2, err)
		}
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	c.Home = root
	for line := range strings.Lines(string(membership)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) == 3 && (c.unified || strings.Contains(","+parts[1]+",", ","+v1+",")) {
			if _, err := os.Stat(filepath.Join(root, parts[2])); err == nil {
				c.Home = filepath.Join(root, parts[2])
			}
		}
	}
	c.Dir, err = os.MkdirTemp(root, "underspan-")
	return c, err
}

// Quota returns a cgroup that may use the CPU for a limited time in each period.
func Quota(quota, period time.Duration) (*Cgroup, error) {
	c, err := newCgroup("cpu", "cpu")
	if err != nil {
		return nil, err
	}
	if c.unified {
		err = c.set("cpu.max", fmt.Sprint(quota.Microseconds(), period.Microseconds()))
	} else {
		err = errors.Join(c.set("cpu.cfs_period_us", fmt.Sprint(period.Microseconds())), c.set("cpu.cfs_quota_us", fmt.Sprint(quota.Microseconds())))
	}
	return c.unless(err)
}

// Throttle returns a cgroup whose reads and writes of the disk are limited to a number of bytes a second. In
// cgroup v2, a file's writeback belongs to the cgroup that first wrote to the file.
func (d *Disk) Throttle(bytesPerSecond int) (*Cgroup, error) {
	c, err := newCgroup("blkio", "io +memory")
	if err != nil {
		return nil, err
	}
	return c.unless(c.Limit(d, bytesPerSecond))
}

// Limit changes the rate of a cgroup that [Disk.Throttle] made. A rate of 0 removes the limit.
func (c *Cgroup) Limit(d *Disk, bytesPerSecond int) error {
	device := fmt.Sprintf("%d:%d", unix.Major(d.Number), unix.Minor(d.Number))
	if c.unified {
		rate := "max"
		if bytesPerSecond > 0 {
			rate = strconv.Itoa(bytesPerSecond)
		}
		return c.set("io.max", fmt.Sprintf("%s rbps=%s wbps=%[2]s", device, rate))
	}
	limit := fmt.Sprint(device, " ", bytesPerSecond)
	return errors.Join(c.set("blkio.throttle.read_bps_device", limit), c.set("blkio.throttle.write_bps_device", limit))
}

func (c *Cgroup) unless(err error) (*Cgroup, error) {
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cgroup) set(file, value string) error { return write(filepath.Join(c.Dir, file), value) }

// Add moves a process into the group.
func (c *Cgroup) Add(pid int) error { return c.set("cgroup.procs", strconv.Itoa(pid)) }

// Close moves the members back to Home, and removes the cgroup.
func (c *Cgroup) Close() (err error) {
	for range 100 {
		members, _ := os.ReadFile(filepath.Join(c.Dir, "cgroup.procs"))
		for pid := range strings.FieldsSeq(string(members)) {
			_ = write(filepath.Join(c.Home, "cgroup.procs"), pid) // it may have exited
		}
		err = os.Remove(c.Dir)
		if !errors.Is(err, unix.EBUSY) {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	return err
}

func write(path, value string) error { return os.WriteFile(path, []byte(value), 0o644) }
