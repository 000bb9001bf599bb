package capture

import (
	"sync"

	"github.com/underspan/underspan/internal/replay/recording"
)

const (
	batchRecords = 2048
	batchBytes   = 1 << 20
	maxBatches   = 8
)

// spool writes records on a goroutine of its own, so that a stopped program does
// not wait for compression or the disk. An error never stops the program.
type spool struct {
	mu      sync.Mutex // late replies arrive on other goroutines
	batch   []recording.Record
	bytes   int
	batches chan []recording.Record
	done    chan error
}

func newSpool(sink recording.Sink) *spool {
	s := &spool{batches: make(chan []recording.Record, maxBatches), done: make(chan error, 1)}
	go func() {
		var err error
		for batch := range s.batches {
			for i := 0; i < len(batch) && err == nil; i++ {
				err = sink.Write(batch[i])
			}
		}
		s.done <- err
	}()
	return s
}

// emit takes a record, whose bytes the caller must not use again.
func (s *spool) emit(record recording.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch record := record.(type) {
	case *recording.Event:
		s.bytes += len(record.Data)
	case *recording.File:
		s.bytes += len(record.Data)
	case *recording.Answer:
		s.bytes += len(record.Data)
	}
	s.batch = append(s.batch, record)
	if len(s.batch) >= batchRecords || s.bytes >= batchBytes {
		s.batches <- s.batch
		s.batch, s.bytes = nil, 0
	}
}

// finish returns once all is written.
func (s *spool) finish() error {
	s.batches <- s.batch
	close(s.batches)
	return <-s.done
}
