package v8binary

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The zoo's node_gc proves that the functions of a real Node are found.
func TestOtherProgramsHaveNoCollector(t *testing.T) {
	for _, path := range []string{"/proc/self/exe", "/bin/sh", "v8binary.go"} {
		file, err := os.Open(path)
		require.NoError(t, err)
		assert.Zero(t, GCEntries(file), path)
		require.NoError(t, file.Close())
	}
}

func FuzzCollector(f *testing.F) {
	shell, err := os.ReadFile("/bin/true")
	require.NoError(f, err)
	f.Add(shell)
	f.Fuzz(func(t *testing.T, file []byte) {
		if !bytes.Contains(file, []byte(entries[0])) {
			assert.Zero(t, GCEntries(bytes.NewReader(file)))
		}
	})
}
