package syscalls

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/record"
)

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		arch  string
		nr    record.Syscall
		name  string
		class Class
	}{
		{"amd64", 0, "read", Descriptor},
		{"amd64", 74, "fsync", Sync},
		{"amd64", 202, "futex", Futex},
		{"amd64", 39, "getpid", Other},
		{"arm64", 63, "read", Descriptor},
		{"arm64", 82, "fsync", Sync},
		{"arm64", 22, "epoll_pwait", Epoll},
		{"amd64", 400, "syscall_400", Other},
		{"amd64", 30000, "syscall_30000", Other},
		{"amd64", -2, "syscall_32bit", Other},
		{"riscv64", 63, "syscall_63", Other},
	} {
		assert.Equal(t, c.name, For(c.arch).Name(c.nr))
		assert.Equal(t, c.class, For(c.arch).Class(c.nr), c.name)
	}
}

func TestNoSyscallIsInTwoRows(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range rows {
		for _, name := range row.names {
			assert.False(t, seen[name], "%s is in two rows", name)
			seen[name] = true
		}
	}
}
