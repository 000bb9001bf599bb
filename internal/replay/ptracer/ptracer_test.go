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
