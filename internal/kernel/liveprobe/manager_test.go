package liveprobe

import (
	"errors"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheProbesOfAFormerTargetAreDetached(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("it needs root")
	}
	forbidden := map[int]error{}
	manager := NewManager(nil, func(pid int) error { return forbidden[pid] }, func(string, Result) {})
	defer manager.Close()
	var entries [2]Entry
	for i := range entries {
		sleeper := exec.CommandContext(t.Context(), "sleep", "600")
		require.NoError(t, sleeper.Start())
		t.Cleanup(func() { _ = sleeper.Wait() })
		var err error
		entries[i], err = manager.Start(sleeper.Process.Pid, Request{Probe: "tracepoint:syscalls:sys_enter_write", Duration: time.Hour, Budget: 1})
		require.NoError(t, err)
	}
	forbidden[entries[0].pid] = errors.New("it is no target")
	manager.StopForbidden()
	assert.Equal(t, "it is no target", entries[0].Result().Why)
	assert.True(t, entries[1].running())
}
