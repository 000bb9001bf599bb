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

// Grounds are the faults that incidents.py cannot make for itself.
type Grounds struct {
	// Env names them to it.
	Env  []string
	dir  string
	undo []func() error
}

// Prepare makes the grounds for the incidents of a single thread, with their files
// under dir. It needs root and mkfs.ext4. Open makes those for every incident.
func Prepare(dir string) (*Grounds, error) {
	g := &Grounds{Env: []string{"SCRATCH=" + dir}, dir: dir}
	if err := g.layBasics(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Grounds) layBasics() error {
	disk, err := g.plainDisk("DISK", "disk")
	if err != nil {
		return err
	}
	return errors.Join(
		g.cgroup("THROTTLE")(disk.Throttle(4*mib)),
		g.cgroup("QUOTA")(fault.Quota(20*time.Millisecond, 100*time.Millisecond)))
}

func (g *Grounds) layTheRest() error {
	_, err := g.plainDisk("LOAD_DISK", "load")
	return errors.Join(err,
		g.slowDisk("SLOW_DISK", "slow"),
		g.slowDisk("OTHER_SLOW_DISK", "other"),
		g.cgroup("SHARED_QUOTA")(fault.Quota(30*time.Millisecond, 300*time.Millisecond)),
		g.cgroup("FAVOURED")(fault.Favoured(4)),
		g.cgroup("CRAMPED")(fault.Cramped(16*mib)),
		g.cgroup("FREEZER")(fault.Freezer()))
}

func (g *Grounds) keep(made io.Closer) { g.undo = append(g.undo, made.Close) }

func (g *Grounds) cgroup(variable string) func(*fault.Cgroup, error) error {
	return func(group *fault.Cgroup, err error) error {
		if err == nil {
			g.keep(group)
			g.Env = append(g.Env, variable+"="+group.Dir, variable+"_HOME="+group.Home)
		}
		return err
	}
}

func (g *Grounds) plainDisk(variable, name string) (*fault.Disk, error) {
	disk, err := fault.NewDisk(384 * mib)
	if err != nil {
		return nil, err
	}
	g.keep(disk)
	return disk, g.mount(variable, name, disk)
}

func (g *Grounds) slowDisk(variable, name string) error {
	disk, err := fault.NewSlowDisk(64*mib, 16*mib)
	if err != nil {
		return err
	}
	g.keep(disk)
	return g.mount(variable, name, disk.Disk)
}

// mount leaves out what ext4 would write when nobody asked: the zeroing of a new
// file system's tables, access times, and a commit every five seconds.
func (g *Grounds) mount(variable, name string, disk *fault.Disk) error {
	point := filepath.Join(g.dir, name)
	if err := run("mkfs.ext4", "-q", "-b", "4096", "-E", "nodiscard,lazy_itable_init,lazy_journal_init", disk.Path); err != nil {
		return err
	}
	if err := os.Mkdir(point, 0o755); err != nil {
		return err
	}
	if err := run("mount", "--no-mtab", "-t", "ext4", "-o", "noinit_itable,noatime,commit=600", disk.Path, point); err != nil {
		return err
	}
	g.undo = append(g.undo, func() error { return run("umount", "--no-mtab", "--lazy", point) })
	g.Env = append(g.Env, variable+"="+point)
	return nil
}

func run(name string, args ...string) error {
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, out)
	}
	return nil
}

// losses drops the first packet of a kind on each connection to an address, which
// stage/sockets.py knows by name. They are dropped as they arrive, since a sender
// is told of a drop on the way out.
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

// layNetworks returns the namespace in which the incidents run. A slow link leads
// from it to a second.
func (g *Grounds) layNetworks() (*fault.Network, error) {
	var networks [2]*fault.Network
	for i, variable := range []string{"NEAR_NETWORK", "FAR_NETWORK"} {
		n, err := fault.NewNetwork()
		if err != nil {
			return nil, err
		}
		g.keep(n)
		networks[i], g.Env = n, append(g.Env, variable+"="+n.Path)
	}
	near, far := networks[0], networks[1]
	return near, errors.Join(near.Filter(losses), near.Link(far, "192.0.2.1", "192.0.2.2", 100_000))
}

// Close takes the grounds apart.
func (g *Grounds) Close() (err error) {
	for _, undo := range slices.Backward(g.undo) {
		err = errors.Join(err, undo())
	}
	return err
}
