//go:build guest

package guest

import (
	"maps"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/require"
)

// The second build keeps the threads' state in a hash map, and must free it itself.
func (n *node) exits(t *testing.T, threads *ebpf.Map) {
	tasks := func() map[uint64]bool {
		found := map[uint64]bool{}
		var task uint64
		var state []byte
		for all := threads.Iterate(); all.Next(&task, &state); {
			found[task] = true
		}
		return found
	}
	const many = 100
	var sleepers []*exec.Cmd
	for range many {
		sleepers = append(sleepers, exec.Command("sleep", "1000"))
		require.NoError(t, sleepers[len(sleepers)-1].Start())
	}
	alive, during := threadsOnNode(), tasks()
	require.Greater(t, len(during), many)
	for _, sleeper := range sleepers {
		_, _ = sleeper.Process.Kill(), sleeper.Wait()
	}
	// A thread that starts meanwhile may be given the address of one that was freed.
	require.NoError(t, n.Await(func() bool {
		now := tasks()
		return len(without(during, now))+len(without(threadsOnNode(), alive)) >= many
	}))
	t.Logf("threads with state: %d with %d more processes, %d after", len(during), many, len(tasks()))
}

func threadsOnNode() map[string]bool {
	found := map[string]bool{}
	paths, _ := filepath.Glob("/proc/[0-9]*/task/*")
	for _, path := range paths {
		found[path] = true
	}
	return found
}

func without[K comparable](all, some map[K]bool) map[K]bool {
	rest := maps.Clone(all)
	maps.DeleteFunc(rest, func(key K, _ bool) bool { return some[key] })
	return rest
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
