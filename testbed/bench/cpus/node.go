package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/kernel/rings/ringstest"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	// step is how much simulated time is sorted and written at once.
	step = 200 * time.Microsecond
	// The node is drained as the receiver would: when a ring is an eighth full, when spans wait, and
	// at least every drainInterval.
	alarmFill, drainInterval = 1.0 / 8, time.Second
	// Each service sends the slow requests of one period in sendEvery.
	sendEvery     = 5
	quietServices = 8
	// Copies take their ids from firstPID on, maxThreads for each.
	firstPID, maxThreads = 3_000_000, 101
	// lead is how long the node runs before and after the longest spans.
	lead = 3 * period
)

func delays() []time.Duration { return []time.Duration{5 * time.Second, *maxDelay} }

// kind is a row of the table of verdicts.
type kind struct {
	process     string
	lasts, late time.Duration
}

func kinds() (all []kind) {
	for _, lasts := range []time.Duration{slowFor, *stall} {
		for _, process := range []string{"quiet", "busy"} {
			for _, late := range delays() {
				all = append(all, kind{process, lasts, late})
			}
		}
	}
	return all
}

// player plays one copy of a recording.
type player struct {
	identity
	recording *recording
	// kind is that of its spans. Unless once is set, it repeats, and its delays take turns.
	kind kind
	once bool
	// rest is what is left of this lap, and written when the first of it is written.
	rest    []byte
	written record.Time
}

// export is the slow requests of one lap, which wait in their SDK.
type export struct {
	due record.Time
	player
}

// batch is an export as it arrives, with the root cause of each of its traces.
type batch struct {
	kind    kind
	traces  ptrace.Traces
	answers map[pcommon.TraceID]string
}

// node writes the records of all copies, in order of time.
type node struct {
	began, now, end record.Time
	// wallOffset puts the whole simulation in the past, however fast it runs.
	wallOffset          time.Duration
	processes, switches int

	rings   *ringstest.Writer
	players []*player
	exports []export
	// These hold one step: its records, and for each its time since the step began and its offset.
	records []byte
	order   []uint64
}

func newNode(recorded recordings, rings *ringstest.Writer) *node {
	n := &node{rings: rings, began: recorded.busy.To.Add(time.Minute)}
	n.now, n.end = n.began, n.began.Add(2*lead+*stall+slices.Max(delays()))
	n.wallOffset = time.Duration(time.Now().UnixNano() - int64(n.end))
	random := rand.New(rand.NewPCG(1, 2))
	start := func(r *recording, process string) {
		n.processes++
		n.add(r, kind{process: process, lasts: slowFor}, n.began.Add(time.Duration(random.Int64N(int64(period)))))
	}
	// Half of the switches are the services', and half the threads'. The margin is for the first second,
	// in which the copies start, and the last, in which none ends a lap.
	copies := func(r *recording) int {
		return *switches*(101+200/int(n.end.Sub(n.began)/period))/200/max(1, r.switches) + 1
	}
	for range copies(recorded.busy) {
		start(recorded.busy, "busy")
	}
	for range copies(recorded.pingPong) {
		start(recorded.pingPong, "")
	}
	for range quietServices {
		start(recorded.quiet, "quiet")
	}
	stalled := recorded.quiet.stretched(*stall)
	for i, late := range delays() {
		n.processes++
		n.add(stalled, kind{"quiet", *stall, late}, n.began.Add(lead)).once = true
		// These requests stall on further threads of a busy service.
		p := n.add(stalled, kind{"busy", *stall, late}, n.began.Add(lead))
		p.once, p.pid = true, n.players[i].pid
	}
	return n
}

func (n *node) add(r *recording, k kind, at record.Time) *player {
	pid := uint32(firstPID + maxThreads*len(n.players))
	p := &player{identity: identity{number: len(n.players), pid: pid, firstTID: pid, shift: at - r.From}, recording: r, kind: k, rest: r.records, written: at}
	n.players = append(n.players, p)
	return p
}

// runUntilDrain advances the clock to the next drain, and returns the spans that come then.
func (n *node) runUntilDrain() (due []batch, err error) {
	for last := n.now; len(due) == 0 && n.rings.Reader.Fill() < alarmFill && n.now.Sub(last) < drainInterval; {
		if err := n.runStep(); err != nil {
			return nil, err
		}
		for len(n.exports) > 0 && n.exports[0].due <= n.now {
			due, n.exports = append(due, n.batchOf(&n.exports[0].player)), n.exports[1:]
		}
	}
	return due, n.rings.Flush()
}

func (n *node) runStep() error {
	from := n.now
	n.now, n.records, n.order = from.Add(step), n.records[:0], n.order[:0]
	for _, p := range n.players {
		for p.written < n.now {
			size, offset := record.Record(p.rest).Size(), len(n.records)
			n.records = append(n.records, p.rest[:size]...)
			n.order = append(n.order, uint64(p.written-from)<<32|uint64(offset))
			r := record.Record(n.records[offset:])
			p.apply(r)
			n.advance(p, size)
		}
	}
	slices.Sort(n.order)
	for _, key := range n.order {
		r := record.Record(n.records[uint32(key):])
		if err := n.rings.Write(r.CPU(), r[:r.Size()]); err != nil {
			return err
		}
	}
	return nil
}

// advance moves a player past a record.
func (n *node) advance(p *player, size int) {
	if p.rest = p.rest[size:]; len(p.rest) == 0 {
		n.queueExport(*p)
		n.switches += p.recording.switches
		if p.once {
			p.written = record.MaxTime
			return
		}
		p.rest, p.lap, p.shift = p.recording.records, p.lap+1, p.shift.Add(period)
	}
	p.written = max(p.written, record.Record(p.rest).End()+p.shift)
}

func (n *node) queueExport(p player) {
	turn := p.lap + p.number
	if len(p.recording.spans) == 0 || !p.once && turn%sendEvery != 0 {
		return
	}
	if !p.once {
		p.kind.late = delays()[turn/sendEvery%2]
	}
	e := export{player: p}
	for _, span := range p.recording.spans {
		e.due = max(e.due, (record.Time(span.EndTimestamp()) + p.shift).Add(p.kind.late))
	}
	at, _ := slices.BinarySearchFunc(n.exports, e.due, func(e export, due record.Time) int { return cmp.Compare(e.due, due) })
	n.exports = slices.Insert(n.exports, at, e)
}

func (n *node) batchOf(p *player) batch {
	b := batch{p.kind, ptrace.NewTraces(), map[pcommon.TraceID]string{}}
	resource := b.traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", fmt.Sprint("service-", p.pid))
	resource.Resource().Attributes().PutStr("telemetry.sdk.language", "go")
	resource.Resource().Attributes().PutInt("process.pid", int64(p.pid))
	spans, shift := resource.ScopeSpans().AppendEmpty().Spans(), p.shift.Add(n.wallOffset)
	for _, recorded := range p.recording.spans {
		span := moved(recorded, record.Time(recorded.StartTimestamp())+shift, record.Time(recorded.EndTimestamp())+shift)
		span.SetTraceID(p.traceID(recorded.TraceID()))
		for _, value := range span.Attributes().All() {
			if value.Str() == "127.0.0.1" {
				value.SetStr(p.address())
			}
		}
		b.answers[span.TraceID()] = p.recording.answers[recorded.TraceID()]
		span.MoveTo(spans.AppendEmpty())
	}
	return b
}
