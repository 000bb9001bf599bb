package gostats

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/gobinary"
)

func build(t *testing.T, env string, flags ...string) *os.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sleepers")
	cmd := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), "./testdata/sleepers")...)
	cmd.Env = append(os.Environ(), strings.Fields(env)...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func TestTheCountsOfARunningProgram(t *testing.T) {
	for name, how := range map[string][]string{
		"stripped": {"", "-ldflags=-s -w"}, "position-independent": {"", "-buildmode=pie", "-ldflags=-s"}, "the next release": {"GOTOOLCHAIN=go1.27.3", "-ldflags=-s"},
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(how[0], "GOTOOLCHAIN") && testing.Short() {
				t.Skip("this case downloads a release of Go")
			}
			file := build(t, how[0], how[1:]...)
			layout, err := Locate(file)
			require.NoError(t, err)
			offsets, err := gobinary.Inspect(file)
			require.NoError(t, err)

			cmd := exec.Command(file.Name())
			input, _ := cmd.StdinPipe()
			output, _ := cmd.StderrPipe()
			require.NoError(t, cmd.Start())
			defer func() { _, _ = input.Close(), cmd.Wait() }()
			var want Heap
			var last time.Duration
			_, err = fmt.Fscan(output, &want.Allocated, &want.Cycles, &want.Paused, &last)
			require.NoError(t, err)
			p := Process{Layout: layout, PID: cmd.Process.Pid, GStatus: uint64(offsets.GStatus)}
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
			require.NoError(t, err)
			const startCode = 25
			_, err = fmt.Sscan(strings.Fields(string(stat))[startCode], &p.Code)
			require.NoError(t, err)

			heap, err := p.Heap()
			require.NoError(t, err)
			assert.InEpsilon(t, want.Allocated, heap.Allocated, 0.01)
			assert.Equal(t, want.Cycles, heap.Cycles)
			assert.Equal(t, want.Paused, heap.Paused)
			assert.Equal(t, []time.Duration{last}, heap.Pauses(want.Cycles-1))
			assert.Len(t, heap.Pauses(0), keptPauses)
			live, _, err := p.Goroutines()
			require.NoError(t, err)
			assert.InDelta(t, 1001, live, 300) // the garbage collector has one for each CPU
			assert.Greater(t, live, 1001)

			p.Code += 4096
			_, _, err = p.Goroutines()
			assert.Error(t, err, "memory that is not the runtime's must not pass for it")
		})
	}
}

func TestTheVariablesAreFoundOnArm(t *testing.T) {
	file := build(t, "GOARCH=arm64")
	layout, err := Locate(file)
	require.NoError(t, err)
	parsed, err := elf.NewFile(file)
	require.NoError(t, err)
	symbols, err := parsed.Symbols()
	require.NoError(t, err)
	holder := func(address uint64) string {
		for _, s := range symbols {
			if address-s.Value < s.Size {
				return s.Name
			}
		}
		return ""
	}
	assert.Equal(t, "runtime.memstats", holder(layout.paused))
	assert.Equal(t, "runtime.gcController", holder(layout.allocated))
	var lists []string
	for _, list := range layout.lists {
		lists = append(lists, holder(list))
	}
	assert.Contains(t, lists, "runtime.allgs")
}

func TestAProgramInAnotherLanguageIsRefused(t *testing.T) {
	shell, err := os.ReadFile("/bin/sh")
	require.NoError(t, err)
	_, err = Locate(bytes.NewReader(shell))
	assert.ErrorContains(t, err, "does not keep its counts")
}

func FuzzReferred(f *testing.F) {
	f.Add([]byte{0x48, 0x8d, 0x05, 1, 2, 3, 4, 0xc4})
	f.Add([]byte{0x1b, 0, 0, 0x90, 0x60, 0x07, 0x40, 0xf9})
	f.Fuzz(func(t *testing.T, code []byte) {
		assert.LessOrEqual(t, len(referred(elf.EM_X86_64, code, 0)), len(code))
		assert.LessOrEqual(t, len(referred(elf.EM_AARCH64, code, 0)), len(code)/4)
	})
}
