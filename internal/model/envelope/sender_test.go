package envelope

import (
	"bytes"
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/timeline"
)

func TestAConsumedChunkMakesNoGarbage(t *testing.T) {
	const chunks, size = 100, 512 << 10
	c, used := sample(), 0
	c.Records = make([]byte, size)
	s := NewSender(t.Context(), c.Source.ID, func(ctx context.Context, traces ptrace.Traces) error {
		assert.Equal(t, c.Source.ID, OriginOf(ctx))
		return Consume(ctx, spanOf(traces), func(got timeline.Chunk) error {
			used += len(got.Records)
			return nil
		})
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range chunks {
		require.NoError(t, s.Send(c))
		c.Sequence++
	}
	runtime.ReadMemStats(&after)
	assert.Equal(t, chunks*size, used)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*size))
}

// Every other chunk is consumed at once. The rest wait in a queue, while the sender reuses its buffer.
func TestAQueuedChunkKeepsItsRecords(t *testing.T) {
	c := sample()
	c.Records = make([]byte, 64)
	checked := 0
	var queue []func() error
	s := NewSender(t.Context(), c.Source.ID, func(ctx context.Context, traces ptrace.Traces) error {
		consume := func() error {
			return Consume(ctx, spanOf(traces), func(got timeline.Chunk) error {
				checked++
				assert.Equal(t, bytes.Repeat([]byte{byte(got.Sequence)}, 64), got.Records)
				return nil
			})
		}
		if c.Sequence%2 == 1 {
			queue = append(queue, consume)
			return nil
		}
		if c.Sequence == 4 { // while another chunk is being sent
			require.NoError(t, queue[0]())
			queue = queue[1:]
		}
		return consume()
	})
	for c.Sequence = 1; c.Sequence <= 7; c.Sequence++ {
		copy(c.Records, bytes.Repeat([]byte{byte(c.Sequence)}, 64))
		require.NoError(t, s.Send(c))
	}
	clear(c.Records)
	for _, consume := range queue {
		require.NoError(t, consume())
	}
	assert.Equal(t, 7, checked)
}
