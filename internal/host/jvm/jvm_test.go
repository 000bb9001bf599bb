package jvm

import (
	"bytes"
	"encoding/binary"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sampleTID, sampleThreadPointer = 77, 0x400

var sampleTables = Tables{
	"ThreadsSMRSupport::_java_thread_list": 0x10, "ThreadsList::_length": 4, "ThreadsList::_threads": 16,
	"JavaThread::_osthread": 8, "JavaThread::_threadObj": 16, "JavaThread::_vthread": 24, "OSThread::_thread_id": 4,
}

// sampleMemory has a list of one thread, whose JavaThread is at 0x100.
func sampleMemory() []byte {
	memory := make([]byte, 0x500)
	for at, word := range map[int]uint64{
		0x10: 0x20, 0x20: 1 << 32, 0x30: 0x40, 0x40: 0x100,
		0x108: 0x180, 0x180: sampleTID << 32,
		0x110: 0x190, 0x190: 0x200, 0x210: 0x100,
		sampleThreadPointer + 0x48: 0x100, sampleThreadPointer - 0x90: 0x100,
	} {
		binary.LittleEndian.PutUint64(memory[at:], word)
	}
	return memory
}

func TestTheLayoutIsFoundFromOneThread(t *testing.T) {
	memory := bytes.NewReader(sampleMemory())
	l, err := FindThreadLayout(memory, sampleTables, sampleTID, sampleThreadPointer)
	require.NoError(t, err)
	assert.Equal(t, ThreadLayout{JavaThread: 0x48, OSThread: 8, ThreadObj: 16, VThread: 24, OSThreadID: 4, Eetop: 16}, l)

	_, err = FindThreadLayout(memory, sampleTables, sampleTID+1, sampleThreadPointer)
	require.ErrorIs(t, err, ErrUnsettled)

	old := maps.Clone(sampleTables)
	delete(old, "JavaThread::_vthread")
	_, err = FindThreadLayout(memory, old, sampleTID, sampleThreadPointer)
	require.ErrorIs(t, err, ErrNoVirtualThreads)
}

func FuzzMemory(f *testing.F) {
	f.Add(sampleMemory())
	f.Fuzz(func(t *testing.T, memory []byte) {
		assert.LessOrEqual(t, len(ReadTables(bytes.NewReader(memory), 0, 8)), 2*maxEntries)
		if l, err := FindThreadLayout(bytes.NewReader(memory), sampleTables, sampleTID, sampleThreadPointer); err == nil {
			assert.NotZero(t, l.Eetop)
		}
	})
}
