//go:build guest

package guest

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/testbed/zoo"
)

// core has an incident for each group of probes and each limit of cgroup v2, and for each kind of wait.
var core = []string{
	"hot_loop", "slow_syscall", "neighbour", "quota", "cold_read", "slow_fsync", "fsync_behind_flood", "major_faults", "thrashing_reads",
	"mutex", "file_lock", "inode_lock", "nap", "full_pipe", "slow_child", "stopped", "frozen",
	"slow_peer", "slow_unix_peer", "full_socket", "lost_request", "nagle", "accept_overflow", "go_mutex", "go_busy_peer",
}

// No span says its pid, so each needs the socket probes to find its process. Go gets the two
// processors that its incidents were written for.
func (n *node) coreOfTheZoo(t *testing.T) {
	left := slices.Clone(core)
	for try := 1; try <= 3 && len(left) > 0; try++ {
		spans, err := n.run(t, left[len(left)-1]+" control", []string{"NO_PID=1", "ROUNDS=1", "GOMAXPROCS=2"}, zoo.Command(left...)...)
		if err != nil {
			t.Logf("try %d was cut short: %v", try, err)
		}
		left = slices.DeleteFunc(left, func(name string) bool {
			err := zoo.Find(name).Check(spans)
			if err != nil {
				t.Logf("%s, at try %d: %v", name, try, err)
			}
			return err == nil
		})
		t.Logf("after try %d, %d of %d incidents are right in every detail", try, len(core)-len(left), len(core))
		slices.Reverse(left) // so that one which cannot be staged does not keep the same others from running
	}
	if len(left) > 0 {
		t.Errorf("never right: %s", left)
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
