// Package zoo is the incident zoo: real programs with real faults and known
// answers, each beside a healthy control that must not get the same verdict.
package zoo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/report"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Incident is one of incidents.py, with its answer.
type Incident struct {
	Name  string
	Cause cause.Cause
	// Culprit and Resource are patterns. An empty one matches only nothing.
	Culprit, Resource string
	// Child is the name of a kernel child span that it must have, or "".
	Child string
	// NeedsProbes is set if the scheduler's alone cannot tell it.
	NeedsProbes bool
}

// Incidents are those that one thread's timeline explains.
var Incidents = []Incident{
	{Name: "hot_loop", Cause: cause.CPUUser},
	{Name: "stat_storm", Cause: cause.CPUSyscall, NeedsProbes: true},
	{Name: "slow_syscall", Cause: cause.CPUSyscall},
	{Name: "neighbour", Cause: cause.CPUContention, Culprit: "spinner", Child: "cpu.contention"},
	{Name: "quota", Cause: cause.CPUThrottled, Resource: `/underspan-\d+`, Child: "cpu.throttled"},
	{Name: "cold_read", Cause: cause.DiskIO, Resource: `/.*/disk/table\.dat`, Child: "disk.io pread64"},
	{Name: "direct_reads", Cause: cause.DiskIO, Resource: `/.*/disk/table\.dat`},
	{Name: "slow_fsync", Cause: cause.DiskSync, Resource: `/.*/disk/journal\.log`, Child: "disk.sync fsync"},
	{Name: "sync_write", Cause: cause.DiskSync, Resource: `/.*/disk/wal\.log`, Child: "disk.sync write"},
	{Name: "major_faults", Cause: cause.MemoryFault, Resource: `(/dev/loop\d+)?`, Child: "memory.fault"},
	{Name: "minor_faults", Cause: cause.MemoryFault},
	{Name: "nap", Cause: cause.Sleep, Child: "sleep"},
	{Name: "timed_wait", Cause: cause.Sleep, Child: "sleep"},
	{Name: "mutex", Cause: cause.LockFutex, Culprit: "python3.*", Child: "lock.futex"},
	{Name: "gil", Cause: cause.LockFutex, Culprit: "(python3.*)?", Child: "lock.futex"},
	{Name: "file_lock", Cause: cause.LockFile, Culprit: "flock", Resource: `/.*/session\.lock`, Child: "lock.file flock"},
	{Name: "full_pipe", Cause: cause.PipeBackpressure, Culprit: "wc", Child: "pipe.backpressure write"},
	{Name: "slow_peer", Cause: cause.NetPeer, Resource: `127\.0\.0\.1:\d+`},
	{Name: "slow_unix_peer", Cause: cause.NetPeer, Resource: `/.*/peer\.sock`, Child: "net.peer recvfrom"},
	{Name: "full_socket", Cause: cause.NetBackpressure, Resource: `/.*/peer\.sock`, Child: "net.backpressure sendto"},
	{Name: "full_socket_polled", Cause: cause.NetBackpressure, Resource: `/.*/peer\.sock`},
	{Name: "stalled_connect", Cause: cause.NetConnect, Resource: `127\.0\.0\.1:\d+`},
	{Name: "short_waits", Cause: cause.Sleep},
	{Name: "call_beside_ticker", Cause: cause.NetPeer, Resource: `127\.0\.0\.1:\d+`, NeedsProbes: true},
	{Name: "slow_child", Cause: cause.ProcessChild, Culprit: "sleep", Child: "process.child wait4"},
	{Name: "stopped", Cause: cause.ProcessStopped, Child: "process.stopped"},
}

// Command runs the named incidents.
func Command(names ...string) []string {
	return append([]string{harness.Python(), harness.Path("testbed", "zoo", "incidents.py")}, names...)
}

// leastAttributed is the share of a span that must be in a known state.
const leastAttributed = 0.95

// Check returns what is wrong with the spans of the incident and of its control.
func (in Incident) Check(spans []report.Span) error {
	var errs []error
	var faulty, controls int
	for _, span := range spans {
		var faults []string
		fail := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
		right := span.Text(attr.RootCause) == in.Cause.String()
		switch span.Name() {
		case in.Name + " control":
			if controls++; right || !span.HasVerdict() {
				fail("the control must have a verdict, and another than %s", in.Cause)
			}
		case in.Name:
			faulty++
			if !right {
				fail("the root cause must be %s", in.Cause)
			}
			for key, pattern := range map[string]string{attr.CulpritName: in.Culprit, attr.Resource: in.Resource} {
				if !regexp.MustCompile("^" + pattern + "$").MatchString(span.Text(key)) {
					fail("%s must match %q", key, pattern)
				}
			}
			if in.Child != "" && !slices.ContainsFunc(spans, func(s report.Span) bool {
				return s.IsKernel && s.ParentSpanID() == span.SpanID() && s.Name() == in.Child
			}) {
				fail("it must have a child span %q", in.Child)
			}
		default:
			continue
		}
		if err := CheckStates(span); err != nil {
			fail("%v", err)
		}
		if faults != nil {
			errs = append(errs, fmt.Errorf("%s\n%s", strings.Join(faults, "; "), harness.Describe(span)))
		}
	}
	if faulty == 0 || controls != faulty {
		errs = append(errs, fmt.Errorf("%s has %d spans and %d controls", in.Name, faulty, controls))
	}
	return errors.Join(errs...)
}

// CheckStates reports a span whose states do not sum to its duration, or leave
// more than a twentieth of it unattributed.
func CheckStates(span report.Span) error {
	var sum float64
	for _, key := range attr.Time {
		sum += span.Number(key)
	}
	if off := span.Duration() - time.Duration(sum*1e6); off.Abs() > time.Microsecond {
		return fmt.Errorf("the states miss the duration by %s", off)
	}
	if span.Number(attr.Time[cause.Unattributed]) > (1-leastAttributed)*sum {
		return fmt.Errorf("less than %.0f%% is attributed", 100*leastAttributed)
	}
	return nil
}

// Grounds are the faults that incidents.py cannot make for itself.
type Grounds struct {
	// Env names them to it.
	Env   []string
	mount string
	made  []io.Closer
}

// Prepare makes the grounds, with their files under dir. It needs root and mkfs.ext4.
func Prepare(dir string) (g *Grounds, err error) {
	g = &Grounds{Env: []string{"SCRATCH=" + dir}}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Close())
		}
	}()
	disk, err := fault.NewDisk(64 << 20)
	if err != nil {
		return g, err
	}
	g.made = append(g.made, disk)
	if out, err := exec.Command("mkfs.ext4", "-q", "-b", "4096", disk.Path).CombinedOutput(); err != nil {
		return g, fmt.Errorf("mkfs.ext4: %w: %s", err, out)
	}
	mount := filepath.Join(dir, "disk")
	if err := errors.Join(os.Mkdir(mount, 0o755), unix.Mount(disk.Path, mount, "ext4", 0, "")); err != nil {
		return g, err
	}
	g.mount, g.Env = mount, append(g.Env, "DISK="+mount)
	for name, makeGroup := range map[string]func() (*fault.Cgroup, error){
		"THROTTLE": func() (*fault.Cgroup, error) { return disk.Throttle(4 << 20) },
		"QUOTA":    func() (*fault.Cgroup, error) { return fault.Quota(20*time.Millisecond, 100*time.Millisecond) },
	} {
		group, err := makeGroup()
		if err != nil {
			return g, err
		}
		g.made, g.Env = append(g.made, group), append(g.Env, name+"="+group.Dir, name+"_HOME="+group.Home)
	}
	return g, nil
}

// Close takes the grounds apart.
func (g *Grounds) Close() (err error) {
	if g.mount != "" {
		err = unix.Unmount(g.mount, unix.MNT_DETACH)
	}
	for _, made := range slices.Backward(g.made) {
		err = errors.Join(err, made.Close())
	}
	return err
}
