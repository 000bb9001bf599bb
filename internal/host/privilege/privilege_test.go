package privilege

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestParse(t *testing.T) {
	s, err := Parse([]string{"chown", "CAP_NET_BIND_SERVICE", "cap_sys_ptrace", "Sys_Admin", "SYSLOG", "BPF", "CHECKPOINT_RESTORE"})
	require.NoError(t, err)
	assert.Equal(t, Set(1<<unix.CAP_CHOWN|1<<unix.CAP_NET_BIND_SERVICE|1<<unix.CAP_SYS_PTRACE|1<<unix.CAP_SYS_ADMIN|
		1<<unix.CAP_SYSLOG|1<<unix.CAP_BPF|1<<unix.CAP_CHECKPOINT_RESTORE), s)
	assert.Equal(t, []string{"PERFMON"}, Set(1<<unix.CAP_PERFMON).Names())
	_, err = Parse([]string{"BPF", "ALL"})
	assert.ErrorContains(t, err, `"ALL" is no capability`)
}
