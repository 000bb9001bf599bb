package record

import (
	"iter"
	"math"
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// TypeSum is the type of a [Sum]. No probe writes one, and no chunk carries one.
const TypeSum Type = 255

// Sum stands in a timeline for a series of one thread's short runs and waits. It keeps how much
// time went to what, and not the order.
type Sum struct{ Record }

// The flags of a sum.
const (
	sumBlocks = 1 << iota
	sumPolls
	sumSparse
)

// Blocks reports whether the thread blocked. If not, it wanted a CPU throughout, and any part of
// the sum is much like the whole.
func (s Sum) Blocks() bool { return s.flags()&sumBlocks != 0 }

// Polls reports whether the thread called epoll.
func (s Sum) Polls() bool { return s.flags()&sumPolls != 0 }

// Sparse is [Run.Sparse] for any of the runs.
func (s Sum) Sparse() bool { return s.flags()&sumSparse != 0 }

// PartKind says which time a [Part] stands for.
type PartKind uint8

// The kinds of part.
const (
	OnCPU   PartKind = iota // the record is one run that adds up runs, scaled down to maxSummedRun
	Blocked                 // the record is the one that was blocked longest, of waits that are alike
	Queued                  // the record is the one that was runnable longest, of waits that are alike
)

// Part is one kind of time in a sum.
type Part struct {
	Record
	Kind PartKind
	Time time.Duration
	// Ticks counts the scheduler ticks that sampled the runs.
	Ticks int
}

// A part is stored as its time in microseconds, its kind and its ticks, and then its record.
const atPartKind, atPartTicks, atPartRecord = 4, 6, 8

// Parts yields the parts. Their times may add up to less than the sum's duration.
func (s Sum) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for rest := s.Record[HeaderSize:]; len(rest) > 0; {
			r := rest[atPartRecord:]
			r = r[:r.Size()]
			if !yield(Part{r, PartKind(rest[atPartKind]), time.Duration(le.Uint32(rest)) * time.Microsecond, int(le.Uint16(rest[atPartTicks:]))}) {
				return
			}
			rest = rest[atPartRecord+len(r):]
		}
	}
}

// TimeOnCPU is how much of a run, a wait or a sum its thread spent on a CPU.
func (r Record) TimeOnCPU() (d time.Duration) {
	if r.Type() == TypeRun {
		return r.Duration()
	} else if r.Type() == TypeSum {
		for part := range (Sum{r}).Parts() {
			if part.Kind == OnCPU {
				d += part.Time
			}
		}
	}
	return d
}

const (
	// MaxSumDuration is the longest sum.
	MaxSumDuration = time.Minute
	// maxSummedRun keeps the times and counts of a run within their fields.
	maxSummedRun = 32 * time.Millisecond
	// Waits of a kind that has under one part in minPartShare of a sum are left out.
	minPartShare = 32
	// maxWaitParts bounds the kinds of wait in a sum. The time of further kinds is left out.
	maxWaitParts = 10
	maxCalls     = layout.SizeofRunCalls / layout.SizeofCall
)

// Summer adds up slices. Its zero value is empty. It refers to the slices until it is reset.
type Summer struct {
	first, last Record
	flags       uint16
	// runs has the total of the runs outside a garbage collector, and that of those inside.
	runs  [2]runTotal
	waits []waitTotal
}

type runTotal struct {
	time, lent, system, faulting time.Duration
	minor, major                 int
	ticks                        int
	untimed                      bool
	calls                        []Call
}

// waitKind is what waits must share to be summed.
type waitKind struct {
	kind    PartKind
	object  ObjectKind
	flags   uint16
	syscall Syscall
	party   PID
}

type waitTotal struct {
	waitKind
	time, longest time.Duration
	wait          Wait
}

// Reset empties the summer.
func (s *Summer) Reset() {
	clear(s.waits)
	*s = Summer{runs: [2]runTotal{{calls: s.runs[0].calls[:0]}, {calls: s.runs[1].calls[:0]}}, waits: s.waits[:0]}
}

// Add takes a thread's next run, wait or sum. polls is set for a wait in epoll. The caller keeps the
// slices within MaxSumDuration.
func (s *Summer) Add(slice Record, polls bool) {
	if s.first == nil {
		s.first = slice
	}
	s.last = slice
	switch slice.Type() {
	case TypeRun:
		run := Run{slice}
		_, polls = run.Polled()
		if run.Sparse() {
			s.flags |= sumSparse
		}
		s.addRun(run, int(min(1, run.flags()&layout.RunTick)), 1)
	case TypeWait:
		w := Wait{slice}
		if !w.Is(Preempted | Throttled) {
			s.flags |= sumBlocks
		}
		s.addWait(w, Blocked, w.timeOf(Blocked))
		s.addWait(w, Queued, w.timeOf(Queued))
	default:
		s.flags |= slice.flags()
		for part := range (Sum{slice}).Parts() {
			if part.Kind == OnCPU {
				s.addRun(Run{part.Record}, part.Ticks, float64(part.Time)/float64(max(1, part.Duration())))
			} else {
				s.addWait(Wait{part.Record}, part.Kind, part.Time)
			}
		}
	}
	if polls {
		s.flags |= sumPolls
	}
}

func (w Wait) timeOf(kind PartKind) time.Duration {
	if kind == Queued {
		return w.End().Sub(w.Runnable())
	}
	return w.Runnable().Sub(w.Start())
}

func scaled[T int | time.Duration](value T, by float64) T { return T(float64(value) * by) }

// addRun takes a run that stands for scale times as much.
func (s *Summer) addRun(run Run, ticks int, scale float64) {
	total := &s.runs[min(1, run.flags()&layout.RunCollecting)]
	total.time += scaled(run.Duration(), scale)
	total.lent += scaled(run.Lent(), scale)
	total.system += scaled(run.System(), scale)
	if run.Faults() > 0 || run.Faulting() > 0 {
		total.faulting += scaled(run.Faulting(), scale)
		total.minor += scaled(run.Faults()-run.MajorFaults(), scale)
		total.major += scaled(run.MajorFaults(), scale)
	}
	total.ticks += ticks
	total.untimed = total.untimed || !run.Timed()
	for i := range run.Calls() {
		call := run.Call(i)
		call.Count, call.OnCPU = scaled(call.Count, scale), scaled(call.OnCPU, scale)
		total.addCall(call)
	}
}

func (t *runTotal) addCall(call Call) {
	for i := range t.calls {
		if c := &t.calls[i]; c.Syscall == call.Syscall {
			c.Count, c.OnCPU = c.Count+call.Count, c.OnCPU+call.OnCPU
			if c.FD != call.FD {
				c.FD = -1
			}
			return
		}
	}
	if len(t.calls) < maxCalls {
		t.calls = append(t.calls, call)
	} else {
		t.untimed = true // the calls are no longer complete
	}
}

func (s *Summer) addWait(w Wait, kind PartKind, d time.Duration) {
	if d <= 0 {
		return
	}
	key := waitKind{kind: kind}
	switch rivalFlags := uint16(HasRival | KernelRival); {
	case kind == Blocked:
		key.object, key.flags, key.syscall = w.Kind(), w.flags()&^rivalFlags, w.Syscall()
		if w.Is(HasWaker) {
			key.party = w.partyPID(0)
		}
	case w.Is(HasRival):
		key.flags, key.party = w.flags()&rivalFlags, w.partyPID(w.parties()-1)
	default:
		key.flags = w.flags() & uint16(Preempted)
	}
	for i := range s.waits {
		if total := &s.waits[i]; total.waitKind == key {
			total.time += d
			if own := w.timeOf(kind); own > total.longest {
				total.longest, total.wait = own, w
			}
			return
		}
	}
	if len(s.waits) < maxWaitParts {
		s.waits = append(s.waits, waitTotal{key, d, w.timeOf(kind), w})
	}
}

func (w Wait) partyPID(i int) PID {
	return PID(le.Uint32(w.Record[layout.AtWaitParties+i*layout.SizeofParty+layout.AtPartyPID:]))
}

// AppendSum appends the sum of the slices, of which there must be at least one.
func (s *Summer) AppendSum(b []byte) []byte {
	begin, start := len(b), min(s.first.Start(), s.last.End())
	b = s.appendHeader(b, TypeSum, s.flags, start, s.last.End().Sub(start))
	for inGC := range s.runs {
		if total := &s.runs[inGC]; total.time > 0 {
			b = s.appendRun(appendPart(b, OnCPU, total.time, total.ticks), total, uint16(inGC)*layout.RunCollecting, start)
		}
	}
	for _, total := range s.waits {
		if total.time*minPartShare < s.last.End().Sub(start) {
			continue
		}
		size := total.wait.minSize()
		b = append(appendPart(b, total.kind, total.time, 0), total.wait.Record[:size]...)
		le.PutUint16(b[len(b)-size+layout.AtHeaderSize:], uint16(size))
	}
	le.PutUint16(b[begin+layout.AtHeaderSize:], uint16(len(b)-begin))
	return b
}

func appendPart(b []byte, kind PartKind, d time.Duration, ticks int) []byte {
	return le.AppendUint16(append(le.AppendUint32(b, uint32(min(d, MaxSumDuration)/time.Microsecond)), byte(kind), 0), uint16(min(ticks, math.MaxUint16)))
}

// appendHeader appends a header of the summed thread. The caller sets its size.
func (s *Summer) appendHeader(b []byte, t Type, flags uint16, start Time, d time.Duration) []byte {
	b = append(b, s.last[:HeaderSize]...)
	h := b[len(b)-HeaderSize:]
	h[layout.AtHeaderType], h[layout.AtHeaderDetail] = byte(t), 0
	le.PutUint16(h[layout.AtHeaderFlags:], flags)
	le.PutUint64(h[layout.AtHeaderTime:], uint64(start.Add(d)))
	le.PutUint64(h[layout.AtHeaderDuration:], uint64(d))
	return b
}

func (s *Summer) appendRun(b []byte, total *runTotal, flags uint16, start Time) []byte {
	begin, size := len(b), layout.AtRunCalls+len(total.calls)*layout.SizeofCall
	if total.lent > 0 { // such runs were not timed, so the calls are not complete anyway
		flags, size, total.calls = flags|layout.RunLent, layout.AtRunLentNs+4, total.calls[:0]
	} else if !total.untimed {
		flags |= layout.RunTimed
	}
	scale := min(1, float64(maxSummedRun)/float64(total.time))
	b = append(s.appendHeader(b, TypeRun, flags, start, scaled(total.time, scale)), make([]byte, size-HeaderSize)...)
	r := b[begin:]
	le.PutUint16(r[layout.AtHeaderSize:], uint16(size))
	r[layout.AtHeaderDetail] = byte(len(total.calls))
	le.PutUint32(r[layout.AtRunSystemNs:], uint32(scaled(total.system, scale)))
	le.PutUint32(r[layout.AtRunFaultNs:], uint32(scaled(total.faulting, scale)))
	le.PutUint32(r[layout.AtRunMinorFaults:], uint32(scaled(total.minor, scale)))
	le.PutUint32(r[layout.AtRunMajorFaults:], uint32(scaled(total.major, scale)))
	if total.lent > 0 {
		le.PutUint32(r[layout.AtRunLentNs:], uint32(scaled(total.lent, scale)))
	}
	for i, call := range total.calls {
		c := r[layout.AtRunCalls+i*layout.SizeofCall:]
		le.PutUint16(c[layout.AtCallNr:], uint16(call.Syscall))
		le.PutUint16(c[layout.AtCallCount:], uint16(min(scaled(call.Count, scale), math.MaxUint16)))
		le.PutUint32(c[layout.AtCallFD:], uint32(call.FD))
		le.PutUint32(c[layout.AtCallNs:], uint32(scaled(call.OnCPU, scale)))
	}
	return b
}
