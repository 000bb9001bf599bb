package hostile

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestOversizeFilesAreRefusedByTheirLimit(t *testing.T) {
	n := newNode(t)
	recording := filepath.Join(n.dir, "true.rec")
	n.run([]string{harness.Underspan(), "record", "--out", recording, "--", "true"})
	repeat := func(character string, mib int) string {
		return fmt.Sprintf(`head -c %dM /dev/zero | tr '\0' '%s'`, mib, character)
	}
	for _, c := range []struct {
		input string
		args  []string
		mib   int
		want  string
	}{
		// A batch is held whole, in a buffer that grows by doubling.
		{`printf '{"a": "'; ` + repeat("a", 257), []string{"explain", "--from", "/dev/stdin"}, 1280, "over the limit of 256 MiB"},
		{`printf '{"a": '; ` + repeat("[", 8), []string{"explain", "--from", "/dev/stdin"}, capMiB, "exceeded max depth"},
		{repeat("#", 2), []string{"replay", recording, "--scenario", "/dev/stdin"}, capMiB, "over 1048576 bytes"},
		{repeat("y", 2), []string{"replay", "/dev/stdin"}, capMiB, "not an Underspan recording"},
		{repeat("a", 2), []string{"profile", "--from", "/dev/stdin"}, capMiB, "longer than 1 MiB"},
		{repeat("a", 65) + ` | gzip -1`, []string{"profile", "--from", "/dev/stdin"}, capMiB, "64 MiB at most"},
	} {
		script := `(` + c.input + `) 2>/dev/null | "$@"`
		p := harness.Background(t, nil, slices.Concat(capped(t, c.mib), []string{"sh", "-c", script, "sh", harness.Underspan()}, c.args)...)
		assert.Error(t, p.Wait())
		assert.Equal(t, 1, p.ProcessState.ExitCode(), c.args)
		assert.Contains(t, p.Output(), c.want, c.args)
	}
}

// inflated returns a program that runs, in a sparse file whose every section claims to go on for a terabyte.
func (n *node) inflated(path string) string {
	const size = 1 << 40
	content, err := os.ReadFile(path)
	require.NoError(n.t, err)
	var header elf.Header64
	_, err = binary.Decode(content, binary.LittleEndian, &header)
	require.NoError(n.t, err)
	for i := range uint64(header.Shnum) {
		if i != 0 && i != uint64(header.Shstrndx) {
			binary.LittleEndian.PutUint64(content[header.Shoff+64*i+32:], size/2)
		}
	}
	inflated := filepath.Join(n.dir, "inflated")
	require.NoError(n.t, os.WriteFile(inflated, content, 0o755))
	require.NoError(n.t, os.Truncate(inflated, size))
	return inflated
}

func TestABinaryOfATerabyteHarmsNothingThatReadsIt(t *testing.T) {
	n := newNode(t)
	n.start("", "", capped(t, capMiB)...)
	program := harness.Background(t, nil, n.inflated("/bin/sh"), "-c", "echo up; while :; do sleep 0.01; done")
	require.NoError(t, program.AwaitOutput("up"))
	pid := strconv.Itoa(program.Process.Pid)

	probe := harness.Background(t, nil, append(capped(t, capMiB), harness.Underspan(), "probe", "--pid", pid, "uprobe:inflated:main")...)
	assert.Error(t, probe.Wait())
	assert.Contains(t, probe.Output(), "over the limit")
	profile := n.run(capped(t, capMiB), []string{harness.Underspan(), "profile", "--type=offcpu", "--idle", "--pid", pid, "--duration=300ms"})
	assert.Contains(t, profile.Output(), "inflated")
	n.explains("after it")
	assertReveals(t, n.finish(), "after it")
}
