package compare

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"unique"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// Key names an operation.
type Key struct {
	Service string `json:"service"`
	Name    string `json:"name"`
}

func (k Key) compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Service, o.Service), cmp.Compare(k.Name, o.Name))
}

// observation is what is kept of a span. Times are in milliseconds.
type observation struct {
	start          int64
	duration       float64
	impact         float64
	cause, culprit unique.Handle[string]
	states         [cause.States]float32
	// weight is the number of spans that the states stand for, and 0 if the span has none.
	weight float32
	// trace is a hash of the trace's id.
	trace uint32
	// wait is the state of the first link of the verdict's chain.
	wait  cause.State
	kind  kind
	entry bool
}

// Set is one side of a comparison. It keeps about 100 bytes of each span. The zero
// value is empty. It is not safe for concurrent use.
type Set struct {
	// Ignored holds the states whose time is taken out of each span, with their causes.
	Ignored    [cause.States]bool
	operations map[Key][]observation
	// extra holds the spans that were given to AddSample.
	extra map[Key][]observation
	count int
}

// SetOf returns a set of spans.
func SetOf(spans []*pb.Span) *Set {
	s := &Set{}
	for _, span := range spans {
		s.Add(span)
	}
	return s
}

// Len is the number of spans.
func (s *Set) Len() int { return s.count }

// Operations is the number of distinct operations.
func (s *Set) Operations() int { return len(s.operations) }

// Add takes spans in any order.
func (s *Set) Add(span *pb.Span) { s.add(Key{span.Service, span.Name}, observe(span)) }

// AddSample takes a sampled span that serves only to estimate the states of others, and is not
// counted. It is for a set that holds a part of a side, and so only a part of that side's sample.
func (s *Set) AddSample(span *pb.Span) { s.addExtra(Key{span.Service, span.Name}, observe(span)) }

// impactWithin is the part of a verdict's impact that lies in its span. Durations are what is compared, and they
// leave out a queue before the span.
func impactWithin(span *pb.Span) float64 {
	impact := store.ImpactMs(span)
	if impact > float64(span.DurationNano)/1e6 {
		return max(0, impact-rows.QueuedMs(span))
	}
	return impact
}

func observe(span *pb.Span) observation {
	v, sampled := span.GetVerdict(), rows.SampleWeight(span)
	o := observation{
		start: span.StartTimeUnixNano, duration: float64(span.DurationNano) / 1e6, entry: span.Entry, trace: crc32.ChecksumIEEE([]byte(span.TraceId)),
		cause: unique.Make(v.GetRootCause()), culprit: unique.Make(v.GetCulprit().GetName()), impact: impactWithin(span), wait: rows.Wait(v).State(),
	}
	switch {
	case rows.IsBrief(span) && !rows.HasStates(span):
		o.kind = brief
		return o
	case sampled > 0 && v != nil:
		o.kind = brief
	case sampled == 0 && !rows.IsPassed(span):
		o.kind = complete
	case o.duration < units.Milliseconds(attr.AlwaysSlow):
		o.kind = healthy
	default:
		o.kind = long
	}
	if o.kind == complete || sampled > 0 {
		o.weight = float32(max(1, sampled))
		for state, ms := range States(span) {
			o.states[state] = float32(ms)
		}
	}
	return o
}

func (s *Set) add(key Key, o observation) {
	if s.operations == nil {
		s.operations = map[Key][]observation{}
	}
	s.operations[key] = append(s.operations[key], o)
	s.count++
}

func (s *Set) addExtra(key Key, o observation) {
	if s.extra == nil {
		s.extra = map[Key][]observation{}
	}
	s.extra[key] = append(s.extra[key], o)
}

// Time is where the time of some spans went, in milliseconds.
type Time struct {
	States [cause.States]float64
	// Unsampled is the time in spans that have no states, and no sampled span to estimate them from.
	Unsampled float64
	Basis
}

// Time sums the states of the set's spans, or of its entry spans.
func (s *Set) Time(entryOnly bool) (t Time) {
	for _, key := range slices.SortedFunc(maps.Keys(s.operations), Key.compare) {
		list := inOrder(s.operations[key])
		if entryOnly {
			list = slices.DeleteFunc(slices.Clone(list), func(o observation) bool { return !o.entry })
		}
		e := estimateOf(list, s.extra[key], s.Ignored)
		for n := range list {
			states, unsampled := e.statesOf(&list[n])
			for state, ms := range states {
				t.States[state] += ms
			}
			t.Unsampled += unsampled
		}
		t.Add(e.basis())
	}
	return t
}

// States returns a span's milliseconds in each state. They sum to its duration: the
// whole of a span without states comes back as unattributed, which is right only if its join failed.
func States(span *pb.Span) (states [cause.States]float64) {
	fields, left := span.GetAttributes().GetFields(), float64(span.DurationNano)/1e6
	for state := range cause.Unattributed {
		states[state] = min(max(fields[attr.Time[state]].GetNumberValue(), 0), left)
		left -= states[state]
	}
	if left >= 1e-6 { // less is rounding
		states[cause.Unattributed] = left
	}
	return states
}

// StateOf gives the state of a thread that waits for a cause, or unattributed if there is no such cause.
func StateOf(name string) (_ cause.State, ok bool) {
	c, ok := cause.Named(name)
	return c.State(), ok
}

// Split parts each operation's spans into the normal ones, which are its faster half,
// and the slow ones, which lie above a quantile such as 0.9.
func (s *Set) Split(quantile float64) (normal, slow *Set) {
	normal, slow = &Set{Ignored: s.Ignored}, &Set{Ignored: s.Ignored}
	for key, list := range s.operations {
		sorted := durations(list)
		median, high := sorted[rank(len(sorted), 0.5)], sorted[min(rank(len(sorted), quantile), max(len(sorted)-2, 0))]
		part := func(list []observation, add func(*Set, Key, observation)) {
			for _, o := range list {
				if o.duration <= min(median, high) {
					add(normal, key, o)
				} else if o.duration > high || o.duration == sorted[len(sorted)-1] {
					add(slow, key, o)
				}
			}
		}
		part(list, (*Set).add)
		part(s.extra[key], (*Set).addExtra)
	}
	return normal, slow
}

func durations(list []observation) []float64 {
	sorted := make([]float64, len(list))
	for n := range list {
		sorted[n] = list[n].duration
	}
	slices.Sort(sorted)
	return sorted
}

func inOrder(list []observation) []observation {
	slices.SortFunc(list, func(a, b observation) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.duration, b.duration))
	})
	return list
}
