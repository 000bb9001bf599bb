package domain

import (
	"encoding/binary"
	"errors"
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const ms = time.Millisecond

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type details struct {
	attributes map[string]string
	links      []Key
	verdict    Verdict
}

func (d *details) Attribute(key string) string { return d.attributes[key] }
func (d *details) Links() []Key                { return d.links }
func (d *details) Verdict() Verdict            { return d.verdict }

func key(n int) (k Key) {
	k.Trace[0] = 1
	binary.BigEndian.PutUint64(k.Span[:], uint64(n))
	return k
}

func span(id, parent int, name string, pairs ...string) Span {
	d := &details{attributes: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		d.attributes[pair[0]] = pair[1]
	}
	return Span{Key: key(id), Parent: key(parent).Span, Name: name, Start: noon, End: noon.Add(ms), Details: d}
}

func depot(t require.TestingT, memoryBytes int) *Labeller {
	rules, err := Compile(Spec{
		Events: []EventSpec{
			{Name: "order", Match: []MatchSpec{{Span: "order"}, {Span: `GET /buy/(?P<order>\d+)`}}, ID: new("{order}")},
			{Name: "rush", Match: []MatchSpec{{Span: "ship", Attributes: map[string]string{"class": "rush|express"}}}},
			{
				Name: "shipment", Match: []MatchSpec{{Span: "ship"}}, ID: new("{parcel}"), Description: new("shipment[ of parcel {parcel}]"),
				TriggeredBy: []string{"order"}, Deadline: new(100 * ms), Window: new("pickup"),
			},
			{Name: "print", Match: []MatchSpec{{Span: "print"}}, Description: new("label for parcel {parcel}")},
		},
		Windows: map[string]WindowSpec{"pickup": {TimeZone: "UTC", Open: "09:00", Close: "17:00"}},
	})
	require.NoError(t, err)
	return NewLabeller(rules, memoryBytes)
}

func describe(l *Labeller, spans ...Span) (list []string) {
	for _, label := range l.Label(spans) {
		switch {
		case label.Event == nil:
			list = append(list, "")
		case label.Inherited:
			list = append(list, "below "+label.Event.Description)
		default:
			list = append(list, label.Event.Description)
		}
	}
	return list
}

func TestMatching(t *testing.T) {
	assert.Equal(t, []string{"", "order 12", "order", "rush", "shipment", "label for parcel ?"}, describe(depot(t, 0),
		span(1, 0, "reorder"), span(2, 0, "GET /buy/12"), span(3, 0, "order"),
		span(4, 0, "ship", "class", "express"), span(5, 0, "ship", "class", "rushed"), span(6, 0, "print")))
}

func TestContextGoesDownInAnyOrder(t *testing.T) {
	spans := []Span{
		span(1, 0, "order", "order", "7"), span(2, 1, "call"), span(3, 2, "ship", "parcel", "042"), span(4, 3, "print"),
		span(5, 4, "order"), span(6, 5, "lock.file"), span(7, 3, "order"),
	}
	spans[4].IsKernel, spans[5].IsKernel, spans[6].Key.Trace[0] = true, true, 2
	const label = "label for parcel 042, triggered by order 7"
	want := []string{"order 7", "below order 7", "shipment of parcel 042, triggered by order 7", label, "below " + label, "below " + label, "order"}
	rapid.Check(t, func(t *rapid.T) {
		order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6}).Draw(t, "order")
		var shuffled []Span
		for _, i := range order {
			shuffled = append(shuffled, spans[i])
		}
		for at, got := range describe(depot(t, 0), shuffled...) {
			require.Equal(t, want[order[at]], got)
		}
	})
	l := depot(t, 1<<20)
	for i := range spans {
		assert.Equal(t, want[i:i+1], describe(l, spans[i]), "each in a batch of its own")
	}
}

func TestAChildBeforeItsParentHasOnlyItsOwnValues(t *testing.T) {
	assert.Equal(t, []string{"shipment", "shipment, triggered by order 7", ""},
		describe(depot(t, 1<<20), span(2, 1, "ship"), span(3, 1, "ship", "order", "7"), span(4, 1, "call", "order", "7")))
}

func TestLinks(t *testing.T) {
	l := depot(t, 1<<20)
	describe(l, span(1, 0, "order", "order", "7"), span(2, 1, "send"), span(3, 0, "order", "order", "8"))
	ship := func(links ...Key) Span {
		s := span(9, 0, "ship")
		s.Details.(*details).links, s.Start = links, noon.Add(ms)
		return s
	}
	assert.Equal(t, "shipment, triggered by order 7", describe(l, ship(key(2), key(1)))[0])
	assert.Equal(t, "shipment, triggered by order 9", describe(l, ship(key(4)), span(4, 0, "GET /buy/9"))[0])
	assert.Equal(t, "shipment", describe(l, ship(key(2), key(3)))[0], "two orders")
	assert.Equal(t, "shipment", describe(l, ship(key(2), key(77)))[0], "one link is unknown")
}

func TestMemoryForgetsTheOldest(t *testing.T) {
	l := depot(t, 20<<10)
	for n := 1; n <= 1000; n++ {
		describe(l, span(n, 0, "order", "order", strconv.Itoa(n)), span(n, 0, "order", "order", strconv.Itoa(n)))
	}
	assert.InDelta(t, 19<<10, l.cache.bytes, 1<<10)
	assert.Equal(t, []string{"", "below order 990"}, describe(l, span(2001, 1, "call"), span(2002, 990, "call")))
}

func TestADeepTrace(t *testing.T) {
	var spans []Span
	for n := 50_000; n > 1; n-- {
		spans = append(spans, span(n, n-1, "call"))
	}
	assert.Equal(t, "below order", describe(depot(t, 0), append(spans, span(1, 0, "order"))...)[0])
}

func TestMisses(t *testing.T) {
	closing, opening := noon.Add(5*time.Hour), noon.Add(-3*time.Hour)
	disk := Verdict{"disk.sync", "60 of 150 ms: was in fsync", 60 * ms}
	for _, c := range []struct {
		start   time.Time
		lasts   time.Duration
		verdict Verdict
		miss    Miss
		summary string
	}{
		{noon, 100 * ms, Verdict{}, Miss{}, ""},
		{noon, 90 * ms, disk, Miss{}, "shipment spent 60 of 150 ms: was in fsync"},
		{noon, 90 * ms, Verdict{RootCause: unknown}, Miss{}, "shipment took 90 ms; the cause is unknown"},
		{noon, 160 * ms, disk, Miss{MissedDeadline, 60 * ms, "disk.sync", true}, "shipment missed its 100 ms deadline by 60 ms because it spent 60 of 150 ms: was in fsync"},
		{noon, 161 * ms, disk, Miss{MissedDeadline, 61 * ms, "disk.sync", false}, "shipment missed its 100 ms deadline by 61 ms, only partly because it spent 60 of 150 ms: was in fsync"},
		{noon, 150 * ms, Verdict{}, Miss{MissedDeadline, 50 * ms, unknown, false}, "shipment missed its 100 ms deadline by 50 ms; the cause is unknown"},
		{noon, 150 * ms, Verdict{unknown, "", 150 * ms}, Miss{MissedDeadline, 50 * ms, unknown, false}, "shipment missed its 100 ms deadline by 50 ms; the cause is unknown"},
		{closing.Add(-50 * ms), 50 * ms, Verdict{}, Miss{}, ""},
		{closing.Add(-95 * ms), 150 * ms, disk, Miss{MissedWindow, 55 * ms, "disk.sync", true}, "shipment missed window pickup by 55 ms because it spent 60 of 150 ms: was in fsync"},
		{closing, 60 * ms, disk, Miss{LateStart, 60 * ms, unknown, false}, "shipment began 0 ms after window pickup closed"},
		{closing.Add(time.Minute), 150 * ms, disk, Miss{LateStart, time.Minute + 150*ms, unknown, false}, "shipment began 1m0s after window pickup closed"},
		{opening.Add(-ms), 2 * ms, Verdict{}, Miss{}, ""},
		{closing, -ms, Verdict{}, Miss{}, ""},
		{time.Time{}, time.Hour, Verdict{}, Miss{}, ""},
	} {
		s := span(1, 0, "ship")
		s.Start, s.End, s.Details.(*details).verdict = c.start, c.start.Add(c.lasts), c.verdict
		got := depot(t, 0).Label([]Span{s})[0]
		assert.Equal(t, c.miss, got.Timing.Miss, "%+v", c)
		assert.Equal(t, c.summary, got.Summary)
		assert.Equal(t, c.lasts >= 0 && !c.start.IsZero(), got.Timing.Judged)
	}
}

func TestALongSummaryKeepsItsSubjectAndItsRoot(t *testing.T) {
	s := span(1, 0, "ship", "parcel", "42", "order", "7")
	s.End = noon.Add(time.Second)
	s.Details.(*details).verdict = Verdict{"disk.sync", "990 of 1000 ms: waited for db (pid 7), which waited for a file lock on /" +
		strings.Repeat("é", 60) + ", held by backup (pid 9), which was in fsync", 990 * ms}
	assert.Regexp(t, `^shipment of parcel 42, triggered by order 7, missed .* waited for db, which .*\.\.\..*, held by backup, which was in fsync$`,
		depot(t, 0).Label([]Span{s})[0].Summary)
}

// Ids are few, so that spans repeat, lack ids, and form rings.
func TestAnyBatchGetsSearchableLabels(t *testing.T) {
	id := rapid.IntRange(0, 5)
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "bytes"))+"世", rapid.IntRange(0, 120).Draw(t, "times"))
	})
	spans := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Span {
		s := span(id.Draw(t, "id"), id.Draw(t, "parent"), rapid.SampledFrom([]string{"order", "ship", "print", "call"}).Draw(t, "name"),
			"order", text.Draw(t, "order"), "parcel", text.Draw(t, "parcel"))
		s.Start, s.End = time.Unix(0, rapid.Int64().Draw(t, "start")), time.Unix(0, rapid.Int64().Draw(t, "end"))
		d := s.Details.(*details)
		d.links, d.verdict = []Key{key(id.Draw(t, "link"))}, Verdict{text.Draw(t, "cause"), text.Draw(t, "summary"), time.Second}
		return s
	}))
	rapid.Check(t, func(t *rapid.T) {
		batch := spans.Draw(t, "spans")
		for i, l := range depot(t, 8<<10).Label(batch) {
			require.Equal(t, batch[i].Name != "call", l.Event != nil && !l.Inherited)
			for e := l.Event; e != nil; e = e.Trigger {
				for _, value := range []string{e.ID, e.Description, l.Summary, l.Timing.Miss.RootCause} {
					require.True(t, len(value) < 256 && utf8.ValidString(value), value)
				}
			}
		}
	})
}
