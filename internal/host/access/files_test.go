package access

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/proc"
)

func TestAnOutputThatExistsIsMadePrivateAndEmptied(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	require.NoError(t, os.WriteFile(path, []byte("a longer text"), 0o644))
	require.NoError(t, WriteOutput(path, []byte("new")))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.EqualValues(t, 3, info.Size())
}

func TestAPipeIsWrittenAsItIs(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	require.NoError(t, writer.Chmod(0o666))
	require.NoError(t, WriteOutput(proc.DescriptorPath(writer), []byte("new")))
	info, err := writer.Stat()
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o666), info.Mode().Perm())
}
