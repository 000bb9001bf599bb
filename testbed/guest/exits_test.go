//go:build guest

package guest

import (
	"os/exec"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/require"
)

// The second build keeps the threads' state in a hash map, and must free it itself.
func (n *node) exits(t *testing.T, threads *ebpf.Map) {
	count := func() (entries int) {
		var task uint64
		var state []byte
		for all := threads.Iterate(); all.Next(&task, &state); {
			entries++
		}
		return entries
	}
	const many = 100
	before := count()
	var sleepers []*exec.Cmd
	for range many {
		sleepers = append(sleepers, exec.Command("sleep", "1000"))
		require.NoError(t, sleepers[len(sleepers)-1].Start())
	}
	during := count()
	require.Greater(t, during, many)
	for _, sleeper := range sleepers {
		_, _ = sleeper.Process.Kill(), sleeper.Wait()
	}
	require.NoError(t, n.Await(func() bool { return count() <= during-many }))
	t.Logf("threads with state: %d before, %d with %d more processes, %d after", before, during, many, count())
}

func findMap(t *testing.T, name string) *ebpf.Map {
	for id, err := ebpf.MapGetNextID(0); err == nil; id, err = ebpf.MapGetNextID(id) {
		m, err := ebpf.NewMapFromID(id)
		if err != nil {
			continue // it has just gone
		}
		t.Cleanup(func() { _ = m.Close() })
		if info, err := m.Info(); err == nil && info.Name == name {
			return m
		}
	}
	require.FailNow(t, "the kernel has no map "+name)
	return nil
}
