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
	OnCPU   PartKind = iota // the record is one run that adds up runs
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

// A part is stored as its time, its kind and its ticks, and then its record.
const atPartKind, atPartTicks, atPartRecord = 4, 6, 8

// Parts yields the parts. Their times may add up to less than the sum's duration.
func (s Sum) Parts() iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for rest := s.Record[HeaderSize:]; len(rest) > 0; {
			r := rest[atPartRecord:]
			r = r[:r.Size()]
			if !yield(Part{r, PartKind(rest[atPartKind]), time.Duration(le.Uint32(rest)), int(le.Uint16(rest[atPartTicks:]))}) {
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
	// MaxSumDuration is the longest sum. The fields of a run count nanoseconds in 32 bits.
	MaxSumDuration = 2 * time.Second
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
	minor, major                 uint32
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
		s.addRun(run, int(min(1, run.flags()&layout.RunTick)))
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
				s.addRun(Run{part.Record}, part.Ticks)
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

func (s *Summer) addRun(run Run, ticks int) {
	total := &s.runs[min(1, run.flags()&layout.RunCollecting)]
	total.time += run.Duration()
	total.lent += run.Lent()
	total.system += run.System()
	total.faulting += run.Faulting()
	total.minor += uint32(run.Faults() - run.MajorFaults())
	total.major += uint32(run.MajorFaults())
	total.ticks += ticks
	total.untimed = total.untimed || !run.Timed()
	for i := range run.Calls() {
		total.addCall(run.Call(i))
	}
}

func (t *runTotal) addCall(call Call) {
	for i := range t.calls {
		if c := &t.calls[i]; c.Syscall == call.Syscall && c.Count+call.Count <= math.MaxUint16 {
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
		size := total.wait.minSize()
		b = append(appendPart(b, total.kind, total.time, 0), total.wait.Record[:size]...)
		le.PutUint16(b[len(b)-size+layout.AtHeaderSize:], uint16(size))
	}
	le.PutUint16(b[begin+layout.AtHeaderSize:], uint16(len(b)-begin))
	return b
}

func appendPart(b []byte, kind PartKind, d time.Duration, ticks int) []byte {
	return le.AppendUint16(append(le.AppendUint32(b, uint32(min(d, MaxSumDuration))), byte(kind), 0), uint16(min(ticks, math.MaxUint16)))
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
	b = append(s.appendHeader(b, TypeRun, flags, start, min(total.time, MaxSumDuration)), make([]byte, size-HeaderSize)...)
	r := b[begin:]
	le.PutUint16(r[layout.AtHeaderSize:], uint16(size))
	r[layout.AtHeaderDetail] = byte(len(total.calls))
	le.PutUint32(r[layout.AtRunSystemNs:], uint32(total.system))
	le.PutUint32(r[layout.AtRunFaultNs:], uint32(total.faulting))
	le.PutUint32(r[layout.AtRunMinorFaults:], total.minor)
	le.PutUint32(r[layout.AtRunMajorFaults:], total.major)
	if total.lent > 0 {
		le.PutUint32(r[layout.AtRunLentNs:], uint32(total.lent))
	}
	for i, call := range total.calls {
		c := r[layout.AtRunCalls+i*layout.SizeofCall:]
		le.PutUint16(c[layout.AtCallNr:], uint16(call.Syscall))
		le.PutUint16(c[layout.AtCallCount:], uint16(call.Count))
		le.PutUint32(c[layout.AtCallFD:], uint32(call.FD))
		le.PutUint32(c[layout.AtCallNs:], uint32(call.OnCPU))
	}
	return b
}
