package probe

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// chunkBytes keeps a chunk under the default message sizes of Kafka and gRPC,
	// also as base64.
	chunkBytes = 512 << 10
	// inFlight is the time allowed between a program's reading of the clock and the writing of its
	// record.
	inFlight = 50 * time.Microsecond
	// maxOpenRun bounds how long an open run holds the watermark back. A CPU with no tick
	// (nohz_full) can leave a run open for a second, and the spans of such a run stay unjoined.
	maxOpenRun = 100 * time.Millisecond
	// The size of the ring buffer's own header on each record, and its alignment.
	ringHeader, ringAlign = 8, 8
)

type reader struct {
	ring   *ringbuf.Reader
	cpuMap *ebpf.Map
	// skew is the probes' clock minus this process's, which a time namespace shifts.
	skew time.Duration

	cpus            []probesCpu
	sample          ringbuf.Record
	buffer          []byte
	watermark       record.Time
	lost, unwatched uint64
	drains          uint64
}

func newReader(core *ebpf.Collection) (*reader, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	r := &reader{cpuMap: core.Maps[probesMapCpus], cpus: make([]probesCpu, cpus), buffer: make([]byte, 0, chunkBytes)}
	if r.skew, err = measureSkew(core); err != nil {
		return nil, fmt.Errorf("reading the probes' clock: %w", err)
	}
	if r.ring, err = ringbuf.NewReader(core.Maps[probesMapRecords]); err != nil {
		return nil, err
	}
	r.ring.SetDeadline(time.Unix(0, 1)) // never block
	r.watermark = r.now()
	return r, nil
}

func (r *reader) close() error {
	if r == nil {
		return nil
	}
	return r.ring.Close()
}

// Drained tells what one Drain found.
type Drained struct {
	Records, Lost uint64
	// Unwatched counts the threads for which the kernel had no memory.
	Unwatched uint64
	// Fill is how full the ring buffer was, from 0 to 1.
	Fill float64
}

// Drain passes the records since the last Drain to send, in one or more chunks. The caller sets
// their source and sequence. A chunk's Records are valid only until send returns. Drain allocates
// nothing per record.
func (p *Probes) Drain(send func(timeline.Chunk)) (Drained, error) {
	r := p.reader
	// The order matters: the watermark is taken before the ring's fill is measured, so that every
	// record before the watermark is among those that are read.
	watermark := r.now().Add(-inFlight)
	if err := r.cpuMap.Lookup(uint32(0), r.cpus); err != nil {
		return Drained{}, fmt.Errorf("reading the probes' counters: %w", err)
	}
	earliest := watermark.Add(-maxOpenRun)
	var lost, unwatched uint64
	running := p.isAttached(0)
	for _, cpu := range r.cpus {
		lost, unwatched = lost+cpu.Lost, unwatched+cpu.Unwatched
		if cpu.OpenSince != 0 && running {
			watermark = max(earliest, min(watermark, record.Time(cpu.OpenSince)))
		}
	}
	pending := r.ring.AvailableBytes()
	drained := Drained{Lost: lost - r.lost, Unwatched: unwatched - r.unwatched, Fill: float64(pending) / float64(r.ring.BufferSize())}
	r.lost, r.unwatched = lost, unwatched

	chunk := timeline.Chunk{From: r.watermark, To: r.watermark, Lost: drained.Lost, Probes: p.Attached()}
	chunk.Read, chunk.WallOffset = r.readClocks()
	r.buffer = r.buffer[:0]
	var err error
	for pending > 0 && err == nil {
		if err = r.ring.ReadInto(&r.sample); errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil // the ring reader still reports the deadline of the last Drain
		} else if err == nil {
			pending -= ringHeader + (len(r.sample.RawSample)+ringAlign-1)&^(ringAlign-1)
			rec := record.Record(r.sample.RawSample)
			if len(r.buffer)+rec.Size() > chunkBytes {
				chunk.Records = r.buffer
				send(chunk)
				chunk.Lost, r.buffer = 0, r.buffer[:0]
			}
			r.buffer = append(r.buffer, rec[:rec.Size()]...)
			drained.Records++
		}
	}
	if err == nil {
		r.watermark = max(r.watermark, watermark)
	}
	chunk.To, chunk.Records = r.watermark, r.buffer
	send(chunk)
	r.drains++
	return drained, errors.Join(err, p.core.Variables[probesVarDrains].Set(r.drains))
}
