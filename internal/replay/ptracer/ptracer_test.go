package ptracer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTableNamesEachSyscallOnce(t *testing.T) {
	if !supported {
		t.Skip("the table is amd64's")
	}
	seen := map[string]bool{}
	for key := range rows {
		for name := range strings.FieldsSeq(key[strings.Index(key, "/")+1:]) {
			require.True(t, Known(name), name)
			require.False(t, seen[name], name)
			seen[name] = true
		}
	}
}

func TestClassify(t *testing.T) {
	for path, class := range map[string]Class{
		"/etc/hosts": Ordinary, "/dev/shm/a": Ordinary, "/process": Ordinary, "/proc/../etc": Ordinary,
		"/proc/meminfo": Pseudo, "/proc/self/status": Pseudo, "/sys/fs/cgroup": Pseudo, "/dev/urandom": Entropy,
		"/proc/self/maps": Own, "/dev/null": Own, "pipe:[7]": Own, "/dev/sda": Device,
	} {
		require.Equal(t, class, Classify(path), path)
	}
}

// A CIE as GCC writes it, and the FDE of: push rbp (1 byte); mov rbp, rsp (3); and 28 more.
var (
	cie = []byte{0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}
	fde = []byte{0, 0, 0, 0, 0, 0, 0, 0, 32, 0, 0, 0, 0, 0x41, 0x0e, 16, 0x86, 2, 0x43, 0x0d, 6}
)

func TestFrameRulesFollowThePrologue(t *testing.T) {
	for distance, rule := range map[int64]frameRule{
		0: {stackPointer, 8, 0, true}, 1: {stackPointer, 16, -16, true}, 4: {framePointer, 16, -16, true}, 32: {},
	} {
		require.Equal(t, rule, runRules(cie, fde, distance), distance)
	}
}

func FuzzFrameRules(f *testing.F) {
	f.Add(cie, fde, int64(4))
	f.Add([]byte("\x7fELF"+strings.Repeat("\x00", 60)), fde, int64(0))
	f.Fuzz(func(t *testing.T, common, own []byte, distance int64) {
		read := func(at uint64, n int) []byte {
			rest := common[min(at, uint64(len(common))):]
			return rest[:max(0, min(n, len(rest)))]
		}
		for _, rule := range []frameRule{runRules(common, own, distance), ruleAt(read, 0, uint64(distance))} {
			require.True(t, !rule.known || rule.base == framePointer || rule.base == stackPointer)
		}
	})
}

func FuzzInterpreter(f *testing.F) {
	shell, err := os.ReadFile("/bin/sh")
	require.NoError(f, err)
	require.Contains(f, Interpreter("/bin/sh"), "/ld-")
	f.Add(shell[:2048])
	f.Add([]byte("#! /usr/bin/env python3\n"))
	f.Add([]byte("#!\nexit"))
	f.Fuzz(func(t *testing.T, program []byte) {
		path := filepath.Join(t.TempDir(), "program")
		require.NoError(t, os.WriteFile(path, program, 0o600))
		name := Interpreter(path)
		require.Contains(t, string(program), name)
		if line, _, _ := strings.Cut(string(program), "\n"); strings.HasPrefix(line, "#!") {
			require.Contains(t, line, name)
		}
	})
}

func FuzzAddress(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x50\x7f\x00\x00\x01"))
	f.Add([]byte("\x01\x00\x00name"))
	f.Fuzz(func(t *testing.T, address []byte) {
		require.True(t, Reaches(address, address), AddressName(address))
	})
}
