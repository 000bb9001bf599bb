package engine

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
)

func FuzzDifference(f *testing.F) {
	f.Add([]byte("a\n4bf92f3577b34da6\nb"), []byte("a\n00f067aa0ba902b7\nc"))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		require.Empty(t, Difference(before, bytes.Clone(before)))
		require.Equal(t, Difference(before, after) == "", Difference(after, before) == "")
	})
}

// Only what a program makes up may differ between a request and its replay.
func FuzzAgrees(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\nDate: 1\r\n\r\nbody"), []byte("GET / HTTP/1.1\r\nDate: 2\r\n\r\nbody"), uint8(0))
	f.Fuzz(func(t *testing.T, sent, data []byte, offset uint8) {
		e := &engine{Recording: &recording.Recording{}}
		turn := &turn{conversation: &conversation{Conversation: &recording.Conversation{Stream: &recording.Stream{}}}, sent: sent}
		n := e.matchLength(turn, int(offset), data)
		require.LessOrEqual(t, n, min(len(data), max(0, len(sent)-int(offset))))
		require.True(t, n == 0 || len(turn.volatile) > 0 || bytes.Equal(data[:n], sent[offset:][:n]))
	})
}
