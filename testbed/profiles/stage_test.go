package profiles

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var (
	known  = harness.Path("bin", "known")
	python = harness.Path(".tools", "newer", "python3")
)

func source(name string) string { return harness.Path("testbed", "profiles", "testdata", name) }

// run returns what a command wrote. It runs in a directory of its own, since Node leaves a log there.
func run(t *testing.T, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func compile(t *testing.T, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "known")
	run(t, append([]string{"gcc", "-O2", "-fomit-frame-pointer", "-Wall", "-Werror", "-o", program, source("known.c")}, flags...)...)
	return program
}

// taken is a profile that the command wrote as pprof.
type taken struct {
	*profile.Profile
	path, output string
}

func take(t *testing.T, arguments ...string) (p taken) {
	t.Helper()
	p.path = filepath.Join(t.TempDir(), "out.pprof")
	p.output = run(t, slices.Concat([]string{harness.Underspan(), "profile", "--out", p.path}, arguments)...)
	file, err := os.Open(p.path)
	require.NoError(t, err)
	defer file.Close()
	p.Profile, _, _, err = profile.Read(file)
	require.NoError(t, err)
	return p
}

func (p taken) heaviest() string {
	stack, _ := profile.Heaviest(p.Samples)
	return strings.Join(stack, ";")
}

// under sums the samples whose stacks hold a text.
func (p taken) under(part string) (sum float64) {
	for _, s := range p.Samples {
		if strings.Contains(strings.Join(s.Stack, ";")+";", part) {
			sum += float64(s.Value)
		}
	}
	return sum
}

// said finds the number that the program printed after a word.
func (p taken) said(t *testing.T, word string) (n float64) {
	t.Helper()
	_, rest, _ := strings.Cut(p.output, word+" ")
	_, err := fmt.Sscan(rest, &n)
	require.NoError(t, err, p.output)
	return n
}
