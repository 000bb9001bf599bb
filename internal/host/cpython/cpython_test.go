package cpython

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runtimeAt, versionAt, mainAt, threadAt = 0x10, 8, 0x400, 0x300

var sampleSymbols = Symbols{Runtime: runtimeAt, Version: versionAt, InterpreterGet: 1}

// sampleMemory is that of a CPython 3.11, but for some words.
func sampleMemory(changes map[int]uint64) []byte {
	memory := make([]byte, 0x800)
	for _, words := range []map[int]uint64{
		{versionAt: 0x030b02f0, runtimeAt + 48: mainAt, runtimeAt + 368: threadAt, threadAt + 16: mainAt, mainAt + 744: mainAt + 672},
		changes,
	} {
		for at, word := range words {
			binary.LittleEndian.PutUint64(memory[at:], word)
		}
	}
	return memory
}

func TestOnlyAnInterpreterWhosePointersAgreeIsFound(t *testing.T) {
	found, err := Find(bytes.NewReader(sampleMemory(nil)), sampleSymbols)
	require.NoError(t, err)
	assert.Equal(t, Interpreter{Collecting: mainAt + 848, GILHolder: runtimeAt + 368, ThreadID: 152}, found)

	for name, c := range map[string]struct {
		changes map[int]uint64
		want    error
	}{
		"not started":      {map[int]uint64{runtimeAt + 48: 0}, ErrUnsettled},
		"another's thread": {map[int]uint64{threadAt + 16: 1}, ErrUnsettled},
		"other offsets":    {map[int]uint64{mainAt + 744: 0}, ErrUnsettled},
		"a later release":  {map[int]uint64{versionAt: 0x036300f0}, ErrUnsupported},
		"free-threaded":    {map[int]uint64{versionAt: 0x030d00f0, runtimeAt + 16: 1}, ErrUnsupported},
	} {
		_, err := Find(bytes.NewReader(sampleMemory(c.changes)), sampleSymbols)
		assert.ErrorIs(t, err, c.want, name)
	}
}

func TestAnotherProgramIsNoPython(t *testing.T) {
	shell, err := os.Open("/bin/sh")
	require.NoError(t, err)
	defer shell.Close()
	assert.False(t, IsLinked(shell))
}

func FuzzFind(f *testing.F) {
	f.Add(sampleMemory(nil))
	f.Add(sampleMemory(map[int]uint64{versionAt: 0x030e00f0}))
	f.Fuzz(func(t *testing.T, memory []byte) {
		IsLinked(bytes.NewReader(memory))
		if found, err := Find(bytes.NewReader(memory), sampleSymbols); err != nil {
			assert.Zero(t, found)
		}
	})
}
