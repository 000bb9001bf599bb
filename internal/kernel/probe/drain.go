package probe

import (
	"fmt"
	"time"

	"github.com/cilium/ebpf"

	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// inFlight is the time allowed between a program's reading of the clock and the writing of its
	// record.
	inFlight = 50 * time.Microsecond
	// maxOpenRun bounds how long an open run holds the watermark back. A CPU with no tick
	// (nohz_full) can leave a run open for a second, and the spans of such a run stay unjoined.
	maxOpenRun = 100 * time.Millisecond
)

type reader struct {
	rings  *rings.Reader
	cpuMap *ebpf.Map
	// skew is the probes' clock minus this process's, which a time namespace shifts.
	skew time.Duration

	cpus            []probesCpu
	watermark       record.Time
	lost, unwatched uint64
	drains          uint64
}

func newReader(core *ebpf.Collection, layout rings.Layout) (*reader, error) {
	cpus, err := ebpf.PossibleCPU()
	if err != nil {
		return nil, err
	}
	r := &reader{cpuMap: core.Maps[probesMapCpus], cpus: make([]probesCpu, cpus)}
	if r.skew, err = measureSkew(core); err != nil {
		return nil, fmt.Errorf("reading the probes' clock: %w", err)
	}
	if r.rings, err = rings.Open(core.Maps[probesMapRecords], layout); err != nil {
		return nil, err
	}
	r.watermark = r.now()
	return r, nil
}

func (r *reader) close() error {
	if r == nil {
		return nil
	}
	return r.rings.Close()
}

// Drained tells what one Drain found.
type Drained struct {
	rings.Stats
	Lost uint64
	// Unwatched counts the threads for which the kernel had no memory.
	Unwatched uint64
}

// Drain passes the records since the last Drain to send, in one or more chunks. The caller sets
// their source and sequence. A chunk's Records are valid only until send returns. Drain allocates
// nothing per record.
func (p *Probes) Drain(send func(timeline.Chunk)) (Drained, error) {
	r := p.reader
	// The order matters: the watermark is taken first, then the open runs, and then the time up to which
	// the rings are read. So a run that began before the watermark is either seen to be open, or read.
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
	drained := Drained{Lost: lost - r.lost, Unwatched: unwatched - r.unwatched}
	r.lost, r.unwatched = lost, unwatched

	chunk := timeline.Chunk{From: r.watermark, To: r.watermark, Lost: drained.Lost, Probes: p.Attached()}
	chunk.Read, chunk.WallOffset = r.readClocks()
	r.watermark = max(r.watermark, watermark)
	drained.Stats = r.rings.Read(chunk.Read, func(records []byte, last bool) {
		if last {
			chunk.To = r.watermark
		}
		chunk.Records = records
		send(chunk)
		chunk.Lost = 0
	})
	r.drains++
	return drained, p.core.Variables[probesVarDrains].Set(r.drains)
}
