package capture

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
)

type sinkFunc func(recording.Record) error

func (f sinkFunc) Write(r recording.Record) error { return f(r) }

func TestASpoolKeepsTheOrderAndOutlivesAFullDisk(t *testing.T) {
	const fits = 3*batchRecords + 1
	full, written := errors.New("the disk is full"), 0
	s := newSpool(sinkFunc(func(r recording.Record) error {
		if r.(*recording.Task).ID != written || written == fits {
			return full
		}
		written++
		return nil
	}))
	for id := range fits + 2*maxBatches*batchRecords {
		s.emit(&recording.Task{ID: id})
	}
	require.ErrorIs(t, s.finish(), full)
	require.Equal(t, fits, written)
}
