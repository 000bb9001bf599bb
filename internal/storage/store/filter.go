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

// Contains reports whether a time, in Unix nanoseconds, lies in the window.
func (w Window) Contains(at int64) bool { return w.From <= at && at < w.To }

// SpanFilter chooses spans. Fields may be nil. Its time range is ignored: Window gives the times.
type SpanFilter struct {
	Window
	Fields    *pb.SpanFilter
	EntryOnly bool
	// OwnEvents leaves only the spans that are business events themselves.
	OwnEvents bool
	// Starts, if not empty, keeps only the spans that start at exactly one of these times.
	Starts []int64
	// OneIn, if over 1, thins the spans to those whose start is a multiple of it. Clocks may round
	// to a power of ten, so use a prime other than 2 and 5.
	OneIn int64
}

// EventFilter chooses events. Fields may be nil. Its time range is ignored: Window gives the times.
type EventFilter struct {
	Window
	Fields *pb.EventFilter
}

// term compares one field of a filter (want) with that of a row (has). A zero want matches every
// row. Both back ends give their columns the same names.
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

func (f SpanFilter) minDuration() int64 { return int64(f.Fields.GetMinDuration().AsDuration()) }

func (f SpanFilter) maxDuration() int64 { return int64(f.Fields.GetMaxDuration().AsDuration()) }

// Matches reports whether the filter chooses a span.
func (f SpanFilter) Matches(s *pb.Span) bool {
	return f.Times()(s.StartTimeUnixNano, s.DurationNano) && f.MatchesNames(s)
}

// MatchesNames is the half of Matches that ignores a span's start and duration.
func (f SpanFilter) MatchesNames(s *pb.Span) bool { return allMatch(f.terms(s)) }

// Times returns the half of Matches that tests a span's start and duration.
func (f SpanFilter) Times() func(start, duration int64) bool {
	minDuration, maxDuration := f.minDuration(), f.maxDuration()
	return func(start, duration int64) bool {
		return f.Contains(start) && duration >= minDuration && (maxDuration <= 0 || duration < maxDuration) &&
			(f.OneIn <= 1 || start%f.OneIn == 0) && (len(f.Starts) == 0 || slices.Contains(f.Starts, start))
	}
}

// Matches reports whether the filter chooses an event.
func (f EventFilter) Matches(e *pb.Event) bool {
	return f.Contains(e.StartTimeUnixNano) && allMatch(f.terms(e))
}

func allMatch(terms []term) bool {
	for _, t := range terms {
		if t.isSet() && t.want != t.has {
			return false
		}
	}
	return true
}

// Dialect is a back end's SQL for times.
type Dialect struct {
	// Instant converts a ? of Unix nanoseconds to the type of the Timestamp column. Nanos is the
	// expression for a row's start in Unix nanoseconds.
	Instant, Nanos string
}

// Where returns the filter as SQL, with a ? for each argument.
func (f SpanFilter) Where(d Dialect) (sql string, args []any) {
	sql, args = where(f.Window, d.Instant, f.terms(nil))
	if f.minDuration() > 0 {
		sql, args = sql+" AND Duration >= ?", append(args, f.minDuration())
	}
	if f.maxDuration() > 0 {
		sql, args = sql+" AND Duration < ?", append(args, f.maxDuration())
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

// Where returns the filter as SQL, with a ? for each argument.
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
