package liveprobe

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This is how every uprobe is attached before Linux 6.10.
func TestUprobesAttachOneByOne(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("it needs root")
	}
	defer func(was func() bool) { attachesMany = was }(attachesMany)
	attachesMany = func() bool { return false }

	cat := exec.CommandContext(t.Context(), "cat")
	in, err := cat.StdinPipe()
	require.NoError(t, err)
	out, err := cat.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cat.Start())
	lines := bufio.NewScanner(out)
	echo := func() {
		_, err := fmt.Fprintln(in, "hello")
		require.NoError(t, err)
		require.True(t, lines.Scan())
	}
	echo() // by now it has loaded libc
	probe, err := Start(cat.Process.Pid, Request{Probe: "uprobe:libc:write", Duration: time.Hour, Budget: 1, Arguments: []string{"int32", skip, "uint"}})
	require.NoError(t, err)
	for range 20 {
		echo()
	}
	require.NoError(t, in.Close())
	require.NoError(t, cat.Wait())
	<-probe.Done()
	r := probe.Result()
	require.EqualValues(t, 20, r.Count)
	assert.Equal(t, []string{"1", skip, "6"}, r.Slowest[0].Arguments)
}
