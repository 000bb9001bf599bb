package compare

import (
	"cmp"
	"slices"
	"unique"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/store"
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
	entry          bool
}

// Set is one side of a comparison. It keeps about 100 bytes of each span. The zero
// value is empty. It is not safe for concurrent use.
type Set struct {
	// Ignored holds the states whose time is taken out of each span that is added, with their causes.
	Ignored    [cause.States]bool
	operations map[Key][]observation
	count      int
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

// Operations is the number of these.
func (s *Set) Operations() int { return len(s.operations) }

// Add takes spans in any order.
func (s *Set) Add(span *pb.Span) {
	v := span.GetVerdict()
	o := observation{
		start: span.StartTimeUnixNano, duration: float64(span.DurationNano) / 1e6, entry: span.Entry,
		cause: unique.Make(v.GetRootCause()), culprit: unique.Make(v.GetCulprit().GetName()),
	}
	o.impact = store.ImpactMs(span)
	for state, ms := range States(span) {
		if s.Ignored[state] {
			o.duration = max(o.duration-ms, 0)
		} else {
			o.states[state] = float32(ms)
		}
	}
	if state, ok := StateOf(v.GetRootCause()); ok && s.Ignored[state] {
		o.impact = 0
	}
	s.add(Key{span.Service, span.Name}, o)
}

func (s *Set) add(key Key, o observation) {
	if s.operations == nil {
		s.operations = map[Key][]observation{}
	}
	s.operations[key] = append(s.operations[key], o)
	s.count++
}

// States returns a span's milliseconds in each state. They sum to its duration: the
// whole of a span that was not joined is unattributed.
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
	for c := range cause.Cause(cause.Causes) {
		if c.String() == name {
			return c.State(), true
		}
	}
	return cause.Unattributed, false
}

// Split parts each operation's spans into the normal ones, which are its faster half,
// and the slow ones, which lie above a quantile such as 0.9.
func (s *Set) Split(quantile float64) (normal, slow *Set) {
	normal, slow = &Set{}, &Set{}
	for key, list := range s.operations {
		sorted := durations(list)
		median, high := sorted[rank(len(sorted), 0.5)], sorted[min(rank(len(sorted), quantile), max(len(sorted)-2, 0))]
		for _, o := range list {
			if o.duration <= min(median, high) {
				normal.add(key, o)
			} else if o.duration > high || o.duration == sorted[len(sorted)-1] {
				slow.add(key, o)
			}
		}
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
