//go:build guest

package guest

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func (n *node) wantOfMemory(t *testing.T) {
	for fault, want := range map[string]string{"high": "memory.reclaim", "fragmented": "memory.reclaim", "huge": "memory.fault"} {
		span := n.suffer(t, fault)[fault]
		assert.Equal(t, want, span.Text(attr.RootCause), harness.Describe(span))
	}
}

const page, mib = 4096, 1 << 20

func touched(size, advice int, until time.Time) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err == nil {
		err = unix.Madvise(memory, advice)
	}
	step := map[bool]int{true: 2 * mib, false: page}[advice == unix.MADV_HUGEPAGE]
	for i := 0; i < len(memory) && (until.IsZero() || time.Now().Before(until)); i += step {
		memory[i] = 1
	}
	return memory, err
}

func touchHugePages() error {
	_, err := touched(96*mib, unix.MADV_HUGEPAGE, time.Time{})
	return err
}

// fragment takes nearly all free memory, and gives back every fourth page. Then it uses up the huge pages that are left.
func fragment() error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return err
	}
	const spare = 72 * mib
	memory, err := touched(int(info.Freeram)-spare, unix.MADV_NOHUGEPAGE, time.Time{})
	for i := 0; i+page <= len(memory) && err == nil; i += 4 * page {
		err = unix.Madvise(memory[i:i+page], unix.MADV_DONTNEED)
	}
	err = errors.Join(err, os.WriteFile("/proc/sys/vm/compaction_proactiveness", []byte("0"), 0))
	_, last := touched(spare, unix.MADV_HUGEPAGE, time.Time{})
	return errors.Join(err, last)
}

// With no swap, the kernel can only make a cgroup sleep when it is above memory.high.
func aboveMemoryHigh() (work func() error, err error) {
	const group = "/sys/fs/cgroup/cramped/"
	if err := errors.Join(os.Mkdir(group, 0o755), os.WriteFile(group+"cgroup.procs", []byte("0"), 0)); err != nil {
		return nil, err
	}
	return func() error {
		text, readErr := os.ReadFile(group + "memory.current")
		current, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err := errors.Join(readErr, err, os.WriteFile(group+"memory.high", fmt.Append(nil, current+4*mib), 0)); err != nil {
			return err
		}
		_, err = touched(64*mib, unix.MADV_NOHUGEPAGE, time.Now().Add(time.Second))
		return errors.Join(err, os.WriteFile(group+"memory.high", []byte("max"), 0))
	}, nil
}
