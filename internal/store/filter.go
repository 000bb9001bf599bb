package store

import (
	"math"
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// Window holds the rows that start from From and before To, in Unix nanoseconds.
type Window struct{ From, To int64 }

// Always is the window of every row.
var Always = Window{0, math.MaxInt64}

// Contains reports whether a start lies in it.
func (w Window) Contains(at int64) bool { return w.From <= at && at < w.To }

// SpanFilter chooses spans. Its Fields may be nil, and their times are not read.
type SpanFilter struct {
	Window
	Fields    *pb.SpanFilter
	EntryOnly bool
}

// EventFilter chooses events. Its Fields may be nil, and their times are not read.
type EventFilter struct {
	Window
	Fields *pb.EventFilter
}

// term is one field of a filter, which says nothing if want is zero. Both back ends
// give their columns the same names.
type term struct {
	column    string
	want, has any
}

func (t term) isSet() bool { return t.want != "" && t.want != uint32(0) && t.want != false }

func (f SpanFilter) terms(s *pb.Span) []term {
	w, v := f.Fields, s.GetVerdict()
	return []term{
		{"ServiceName", w.GetService(), s.GetService()},
		{"SpanName", w.GetName(), s.GetName()},
		{"Host", w.GetHost(), s.GetHost()},
		{"RootCause", w.GetRootCause(), v.GetRootCause()},
		{"CulpritName", w.GetCulprit(), v.GetCulprit().GetName()},
		{"CulpritPid", w.GetCulpritPid(), v.GetCulprit().GetPid()},
		{"BusinessEvent", w.GetBusinessEvent(), s.GetBusiness().GetEvent()},
		{"BusinessId", w.GetBusinessId(), s.GetBusiness().GetId()},
		{"Entry", f.EntryOnly, s.GetEntry()},
	}
}

func (f EventFilter) terms(e *pb.Event) []term {
	w := f.Fields
	return []term{{"Host", w.GetHost(), e.GetHost()}, {"Pid", w.GetPid(), e.GetTask().GetPid()}, {"Cause", w.GetCause(), e.GetCause()}}
}

func (f SpanFilter) least() int64 { return int64(f.Fields.GetMinDuration().AsDuration()) }

// Matches reports whether the filter chooses a span.
func (f SpanFilter) Matches(s *pb.Span) bool {
	return f.Contains(s.StartTimeUnixNano) && s.DurationNano >= f.least() && hold(f.terms(s))
}

// Matches reports whether the filter chooses an event.
func (f EventFilter) Matches(e *pb.Event) bool {
	return f.Contains(e.StartTimeUnixNano) && hold(f.terms(e))
}

func hold(terms []term) bool {
	for _, t := range terms {
		if t.isSet() && t.want != t.has {
			return false
		}
	}
	return true
}

// Where returns the filter as SQL, with a ? for each argument. instant is the
// dialect's SQL for a time that is given as a ? of Unix nanoseconds.
func (f SpanFilter) Where(instant string) (sql string, args []any) {
	if sql, args = where(f.Window, instant, f.terms(nil)); f.least() > 0 {
		return sql + " AND Duration >= ?", append(args, f.least())
	}
	return sql, args
}

// Where is as a SpanFilter's.
func (f EventFilter) Where(instant string) (sql string, args []any) {
	return where(f.Window, instant, f.terms(nil))
}

func where(w Window, instant string, terms []term) (string, []any) {
	clauses, args := []string{"Timestamp >= " + instant, "Timestamp < " + instant}, []any{w.From, w.To}
	for _, t := range terms {
		if t.isSet() {
			clauses, args = append(clauses, t.column+" = ?"), append(args, t.want)
		}
	}
	return strings.Join(clauses, " AND "), args
}
