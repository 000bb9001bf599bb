package pgbinary

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The row locks of the zoo and of the stacks prove that the variables of a real server are found.
func TestOtherProgramsHaveNoVariables(t *testing.T) {
	for _, path := range []string{"/proc/self/exe", "/bin/sh", "pgbinary.go"} {
		file, err := os.Open(path)
		require.NoError(t, err)
		assert.Zero(t, Find(file), path)
		require.NoError(t, file.Close())
	}
}

func FuzzFind(f *testing.F) {
	program, err := os.ReadFile("/bin/true")
	require.NoError(f, err)
	f.Add(program)
	f.Fuzz(func(t *testing.T, file []byte) {
		if !bytes.Contains(file, []byte(waitEvent)) {
			assert.Zero(t, Find(bytes.NewReader(file)).WaitEvent)
		}
	})
}
