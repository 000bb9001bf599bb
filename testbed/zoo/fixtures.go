package zoo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/underspan/underspan/testbed/internal/fault"
)

const mib = 1 << 20

// Fixtures are the disks, cgroups and networks that incidents.py needs and cannot make for itself.
type Fixtures struct {
	// Env holds the variables that tell incidents.py where the fixtures are.
	Env  []string
	dir  string
	undo []func() error
}

// BasicFixtures makes the fixtures for the incidents of a single thread, with their files under dir. It needs root
// and mkfs.ext4. [Open] makes the fixtures for every incident.
func BasicFixtures(dir string) (*Fixtures, error) {
	f := &Fixtures{Env: []string{"SCRATCH=" + dir}, dir: dir}
	if err := f.makeBasics(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Fixtures) makeBasics() error {
	disk, err := f.plainDisk("DISK", "disk")
	if err != nil {
		return err
	}
	return errors.Join(
		f.cgroup("THROTTLE")(disk.Throttle(4*mib)),
		f.cgroup("QUOTA")(fault.Quota(20*time.Millisecond, 100*time.Millisecond)))
}

func (f *Fixtures) makeTheRest() error {
	_, err := f.plainDisk("LOAD_DISK", "load")
	return errors.Join(err,
		f.slowDisk("SLOW_DISK", "slow"),
		f.slowDisk("OTHER_SLOW_DISK", "other"),
		f.cgroup("SHARED_QUOTA")(fault.Quota(30*time.Millisecond, 300*time.Millisecond)),
		f.cgroup("FAVOURED")(fault.CPUWeight(4)),
		f.cgroup("CRAMPED")(fault.MemoryLimit(16*mib)),
		f.cgroup("FREEZER")(fault.Freezer()))
}

func (f *Fixtures) keep(made io.Closer) { f.undo = append(f.undo, made.Close) }

func (f *Fixtures) cgroup(variable string) func(*fault.Cgroup, error) error {
	return func(group *fault.Cgroup, err error) error {
		if err == nil {
			f.keep(group)
			f.Env = append(f.Env, variable+"="+group.Dir, variable+"_HOME="+group.Home)
		}
		return err
	}
}

func (f *Fixtures) plainDisk(variable, name string) (*fault.Disk, error) {
	disk, err := fault.NewDisk(384 * mib)
	if err != nil {
		return nil, err
	}
	f.keep(disk)
	return disk, f.mount(variable, name, disk)
}

func (f *Fixtures) slowDisk(variable, name string) error {
	disk, err := fault.NewSlowDisk(64*mib, 16*mib)
	if err != nil {
		return err
	}
	f.keep(disk)
	return f.mount(variable, name, disk.Disk)
}

// mount leaves out what ext4 would write when nobody asked: the zeroing of a new
// file system's tables, access times, and a commit every five seconds.
func (f *Fixtures) mount(variable, name string, disk *fault.Disk) error {
	point := filepath.Join(f.dir, name)
	if err := run("mkfs.ext4", "-q", "-b", "4096", "-E", "nodiscard,lazy_itable_init,lazy_journal_init", disk.Path); err != nil {
		return err
	}
	if err := os.Mkdir(point, 0o755); err != nil {
		return err
	}
	if err := run("mount", "--no-mtab", "-t", "ext4", "-o", "noinit_itable,noatime,commit=600", disk.Path, point); err != nil {
		return err
	}
	f.undo = append(f.undo, func() error { return run("umount", "--no-mtab", "--lazy", point) })
	f.Env = append(f.Env, variable+"="+point)
	return nil
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, out)
	}
	return nil
}

// losses are nftables rules. On each connection to one of three addresses, which stage/sockets.py names, they drop
// the first packet of a kind. Packets are dropped as they arrive, since the kernel tells a sender of a drop on the
// way out.
const losses = `
table ip zoo {
	set struck { typeof tcp sport . tcp dport; flags dynamic, timeout; timeout 5s; }
	chain once {
		tcp sport . tcp dport @struck accept
		add @struck { tcp sport . tcp dport } drop
	}
	chain arrivals {
		type filter hook input priority 0;
		ip daddr 127.0.0.3 tcp flags & (syn | ack) == syn jump once
		ip daddr 127.0.0.4 tcp flags & psh == psh jump once
		ip saddr 127.0.0.5 tcp flags & psh == psh jump once
	}
}`

// makeNetworks returns the namespace in which the incidents run. A slow link leads from it to a second namespace.
func (f *Fixtures) makeNetworks() (*fault.Network, error) {
	var networks [2]*fault.Network
	for i, variable := range []string{"NEAR_NETWORK", "FAR_NETWORK"} {
		n, err := fault.NewNetwork()
		if err != nil {
			return nil, err
		}
		f.keep(n)
		networks[i], f.Env = n, append(f.Env, variable+"="+n.Path)
	}
	near, far := networks[0], networks[1]
	return near, errors.Join(near.Filter(losses), near.Link(far, "192.0.2.1", "192.0.2.2", 100_000))
}

// Close removes the fixtures.
func (f *Fixtures) Close() (err error) {
	for _, undo := range slices.Backward(f.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
