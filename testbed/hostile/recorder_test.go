package hostile

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// talkers are processes of one executable, which each send their own word to a server.
type talkers struct {
	*node
	executable, port string
	heard            sync.Map
}

func newTalkers(t *testing.T) *talkers {
	s := &talkers{node: newNode(t)}
	s.executable = s.alias()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					s.heard.Store(lines.Text(), true)
				}
			}()
		}
	}()
	return s
}

// alias returns a name for bash that no other process has.
func (s *talkers) alias() string {
	path := filepath.Join(s.dir, "t-"+rand.Text()[:8])
	require.NoError(s.t, os.Symlink("/bin/bash", path))
	return path
}

// script connects as soon as it starts, and sends "first:WORD", then "later:WORD" again and again.
func (s *talkers) script(word string) string {
	return fmt.Sprintf(`exec 3<>/dev/tcp/127.0.0.1/%s; echo first:%s >&3; while sleep 0.05 && [ -d %s ]; do echo later:%[2]s >&3; done`, s.port, word, s.dir)
}

// talk runs the executable after a wrapper, and returns once it has been heard.
func (s *talkers) talk(word string, wrapper ...string) *harness.Process {
	p := harness.Background(s.t, nil, append(wrapper, s.executable, "-c", s.script(word))...)
	s.await(p, word)
	return p
}

func (s *talkers) await(p *harness.Process, word string) {
	s.heard.Delete("later:" + word)
	require.NoError(s.t, p.Await(func() bool { _, ok := s.heard.Load("later:" + word); return ok }))
}

func (s *talkers) watch(targets, keys string) {
	s.Process = harness.Collector(s.t, fmt.Sprintf(`
receivers: {ebpf: {targets: {%s}, control: {directory: %q}, recorder: {executables: [%s], directory: %q, %s}}}
exporters: {nop: }
service: {pipelines: {traces: {receivers: [ebpf], exporters: [nop]}}}`, targets, s.control(), filepath.Base(s.executable), s.dir+"/saved", keys))
}

// saved returns, for each recording, the lines that it holds.
func (s *talkers) saved() (all []string) {
	require.NoError(s.t, os.RemoveAll(s.dir+"/saved"))
	s.run([]string{harness.Underspan(), "control", "--directory", s.control(), "save"})
	paths, _ := filepath.Glob(s.dir + "/saved/*")
	for _, path := range paths {
		file, err := os.Open(path)
		require.NoError(s.t, err)
		r, err := recording.Read(file)
		require.NoError(s.t, err)
		require.NoError(s.t, file.Close())
		var lines []string
		for _, conversation := range r.Conversations {
			for _, event := range conversation.Events {
				lines = append(lines, strings.Fields(string(event.Data))...)
			}
		}
		slices.Sort(lines)
		all = append(all, strings.Join(slices.Compact(lines), " "))
	}
	return all
}

func TestTheRecorderTakesOnlyTargetsByPIDOrExecutable(t *testing.T) {
	s := newTalkers(t)
	// The parent has the recorder's name too, and is no target.
	parent := harness.Background(t, nil, s.executable, "-c", `"$0" -c "$1" & echo "child $!."; `+s.script("parent"), s.executable, s.script("child"))
	s.await(parent, "parent")
	child := regexp.MustCompile(`child (\d+)\.`).FindStringSubmatch(parent.Output())[1]
	gate, wrapper := filepath.Join(s.dir, "gate"), s.alias()
	launcher := harness.Background(t, nil, "sh", "-c", `until [ -e "$0" ]; do sleep 0.02; done; "$@"; :`, gate, s.executable, "-c", s.script("descendant"))
	s.watch(fmt.Sprintf("pids: [%s, %d], executables: [%s]", child, launcher.Process.Pid, filepath.Base(wrapper)), fmt.Sprintf("pids: [%d]", parent.Process.Pid))
	assert.Contains(t, s.Output(), "not among the receiver's 'targets'")

	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	s.await(launcher, "descendant")
	s.talk("wrapped", wrapper, "-c", `"$@"; :`, "bash")
	s.talk("outsider")
	s.await(parent, "child")
	assert.ElementsMatch(t, []string{"later:child", "first:descendant later:descendant", "first:wrapped later:wrapped"}, s.saved())
}

func TestTheRecorderTakesATargetThatStartsAfterTheKillSwitch(t *testing.T) {
	s := newTalkers(t)
	s.watch("executables: ["+filepath.Base(s.executable)+"]", "")
	s.talk("before")
	control := []string{harness.Underspan(), "control", "--directory", s.control()}
	s.run(control, []string{"stop"})
	meanwhile := s.talk("meanwhile")
	s.run(control, []string{"start"})
	s.talk("after")
	s.saved() // by then the recorder has heard of the probes' new targets
	s.await(meanwhile, "meanwhile")
	s.await(meanwhile, "meanwhile")
	assert.ElementsMatch(t, []string{"first:before later:before", "later:meanwhile", "first:after later:after"}, s.saved())
}

func TestTheRecorderTakesOnlyACgroupsProcessesFromTheirFirstByte(t *testing.T) {
	s := newTalkers(t)
	group, err := fault.Quota(time.Second, time.Second)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, group.Close()) })
	s.talk("early-outsider")
	moved := s.talk("moved")
	s.watch(fmt.Sprintf("cgroups: [%q]", group.Dir), "")

	s.talk("started", "sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group.Dir)
	s.talk("late-outsider")
	assert.Equal(t, []string{"first:started later:started"}, s.saved())

	require.NoError(t, group.Add(moved.Process.Pid))
	require.NoError(t, s.Await(func() bool { return slices.Contains(s.saved(), "later:moved") }))
	assert.ElementsMatch(t, []string{"first:started later:started", "later:moved"}, s.saved())
}
