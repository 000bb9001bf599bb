//go:build guest

package guest

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/zoo"
)

// core has an incident for each group of probes and each limit of cgroup v2, and for each kind of wait.
var core = []string{
	"hot_loop", "slow_syscall", "neighbour", "quota", "cold_read", "slow_fsync", "fsync_behind_flood", "major_faults", "thrashing_reads",
	"mutex", "file_lock", "inode_lock", "nap", "full_pipe", "slow_child", "stopped", "frozen",
	"slow_peer", "slow_unix_peer", "full_socket", "lost_request", "nagle", "accept_overflow", "go_mutex", "go_busy_peer",
}

func (n *node) coreOfTheZoo(t *testing.T) { n.runIncidents(t, core) }

// On the host's time an emulated exec takes 60 ms, so the control of slow_child truly waits for its child.
func (n *node) wideZoo(t *testing.T) {
	n.runIncidents(t, slices.DeleteFunc(slices.Clone(core), func(name string) bool { return name == "slow_child" }))
}

// No span says its pid, so each needs the socket probes to find its process. Go gets the two
// processors that its incidents were written for.
func (n *node) runIncidents(t *testing.T, incidents []string) {
	const rounds, perRun = 2, 9 // an emulated run of more incidents may outlast harness.MaxWait
	var spans []explained.Span
	for range rounds {
		for names := range slices.Chunk(incidents, perRun) {
			more, err := n.run(t, names[len(names)-1]+" control", []string{"NO_PID=1", "ROUNDS=1", "GOMAXPROCS=2"}, zoo.Command(names...)...)
			assert.NoError(t, err)
			spans = append(spans, more...)
		}
	}
	for _, name := range incidents {
		assert.NoError(t, zoo.Find(name).CheckLive(spans), name)
	}
}

// Each group of probes has counted something of what the zoo did.
func (n *node) metricsOfTheZoo(t *testing.T) {
	missing := []string{
		"kernel.runqueue.delay", "kernel.cpu.throttled.time", "kernel.lock.wait.duration", "kernel.syscall.duration",
		"kernel.block.service.duration", "kernel.memory.reclaim.duration", "kernel.unix.rtt", "kernel.tcp.rtt", "kernel.tcp.retransmits",
	}
	for deadline := time.Now().Add(time.Minute); len(missing) > 0 && time.Now().Before(deadline); time.Sleep(5 * time.Second) {
		file, _ := os.ReadFile(n.metrics) // there may be none yet
		sent := string(file)
		missing = slices.DeleteFunc(missing, func(name string) bool { return strings.Contains(sent, `"`+name+`"`) })
	}
	assert.Empty(t, missing)
}
