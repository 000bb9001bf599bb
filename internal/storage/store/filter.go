package store

import (
	"math"
	"slices"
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
	// OwnEvents leaves only the spans that are business events themselves.
	OwnEvents bool
	// Starts, if there are any, are the only ones allowed.
	Starts []int64
	// OneIn, if over 1, leaves the starts that it divides. Clocks may round, so it should be a prime other than 2 and 5.
	OneIn int64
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
		{"Entry", f.EntryOnly || w.GetEntry(), s.GetEntry()},
		{"OwnEvent", f.OwnEvents, OwnEvent(s) != ""},
	}
}

func (f EventFilter) terms(e *pb.Event) []term {
	w := f.Fields
	return []term{{"Host", w.GetHost(), e.GetHost()}, {"Pid", w.GetPid(), e.GetTask().GetPid()}, {"Cause", w.GetCause(), e.GetCause()}}
}

func (f SpanFilter) least() int64 { return int64(f.Fields.GetMinDuration().AsDuration()) }

func (f SpanFilter) under() int64 { return int64(f.Fields.GetMaxDuration().AsDuration()) }

// Matches reports whether the filter chooses a span.
func (f SpanFilter) Matches(s *pb.Span) bool {
	return f.Times()(s.StartTimeUnixNano, s.DurationNano) && f.MatchesNames(s)
}

// MatchesNames is the half of Matches that reads no times.
func (f SpanFilter) MatchesNames(s *pb.Span) bool { return hold(f.terms(s)) }

// Times returns the other half.
func (f SpanFilter) Times() func(start, duration int64) bool {
	least, under := f.least(), f.under()
	return func(start, duration int64) bool {
		return f.Contains(start) && duration >= least && (under <= 0 || duration < under) &&
			(f.OneIn <= 1 || start%f.OneIn == 0) && (len(f.Starts) == 0 || slices.Contains(f.Starts, start))
	}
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

// Dialect is a back end's SQL for times.
type Dialect struct {
	// Instant is a time that is given as a ? of Unix nanoseconds, and Nanos is a row's start in those.
	Instant, Nanos string
}

// Where returns the filter as SQL, with a ? for each argument.
func (f SpanFilter) Where(d Dialect) (sql string, args []any) {
	sql, args = where(f.Window, d.Instant, f.terms(nil))
	if f.least() > 0 {
		sql, args = sql+" AND Duration >= ?", append(args, f.least())
	}
	if f.under() > 0 {
		sql, args = sql+" AND Duration < ?", append(args, f.under())
	}
	if f.OneIn > 1 {
		sql, args = sql+" AND "+d.Nanos+" % ? = 0", append(args, f.OneIn)
	}
	if len(f.Starts) > 0 {
		sql += " AND Timestamp IN (" + d.Instant + strings.Repeat(", "+d.Instant, len(f.Starts)-1) + ")"
		for _, start := range f.Starts {
			args = append(args, start)
		}
	}
	return sql, args
}

// Where is as a SpanFilter's.
func (f EventFilter) Where(d Dialect) (sql string, args []any) {
	return where(f.Window, d.Instant, f.terms(nil))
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
