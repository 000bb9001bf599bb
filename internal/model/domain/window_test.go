package domain

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func newWindow(spec WindowSpec) (*window, error) {
	var errs []error
	w := compileWindow("w", spec, configErrors{list: &errs})
	return w, errors.Join(errs...)
}

func instant(t require.TestingT, text string) time.Time {
	at, err := time.Parse("2006-01-02 15:04Z07:00", text)
	require.NoError(t, err)
	return at
}

func TestClosing(t *testing.T) {
	const berlin = "Europe/Berlin" // in 2027, forward on 28 March and back on 31 October
	office := WindowSpec{TimeZone: berlin, Days: []string{"Mon-Friday"}, Open: "9:00", Close: "17:00", Except: []any{"2027-03-26"}}
	night := WindowSpec{TimeZone: berlin, Days: []string{"sat"}, Open: "22:00", Close: "02:30"}
	for name, c := range map[string]struct {
		spec     WindowSpec
		at, want string
	}{
		"at the opening":             {office, "2027-03-25 08:00Z", "2027-03-25 17:00+01:00"},
		"just before it":             {office, "2027-03-25 07:59Z", "2027-03-24 17:00+01:00"},
		"a holiday and a weekend":    {office, "2027-03-29 06:59Z", "2027-03-25 17:00+01:00"},
		"an hour earlier in summer":  {office, "2027-03-29 07:00Z", "2027-03-29 17:00+02:00"},
		"past midnight":              {night, "2027-03-21 01:00+01:00", "2027-03-21 02:30+01:00"},
		"a close that is skipped":    {night, "2027-03-28 01:00+01:00", "2027-03-28 03:00+02:00"},
		"a close that comes twice":   {night, "2027-10-31 02:10+01:00", "2027-10-31 02:30+02:00"},
		"a window that is skipped":   {WindowSpec{TimeZone: berlin, Open: "02:10", Close: "02:50"}, "2027-03-28 12:00Z", "2027-03-27 02:50+01:00"},
		"a day of 25 hours":          {WindowSpec{TimeZone: berlin}, "2027-10-31 00:00+02:00", "2027-11-01 00:00+01:00"},
		"the zone's weekday":         {WindowSpec{TimeZone: "Pacific/Auckland", Days: []string{"sun-mon"}}, "2027-01-02 11:00Z", "2027-01-04 00:00+13:00"},
		"a midnight that is skipped": {WindowSpec{TimeZone: "America/Santiago"}, "2027-09-04 23:00-04:00", "2027-09-05 01:00-03:00"},
		"a day that is skipped":      {WindowSpec{TimeZone: "Pacific/Apia", Open: "09:00", Close: "17:00"}, "2011-12-31 08:00+14:00", "2011-12-29 17:00-10:00"},
		"cycles in a repeated hour":  {WindowSpec{TimeZone: berlin, Every: 15 * time.Minute, Length: 5 * time.Minute}, "2027-10-31 02:16+01:00", "2027-10-31 02:20+01:00"},
		"long cycles keep the clock": {WindowSpec{TimeZone: berlin, Every: 6 * time.Hour}, "2027-03-28 06:30+02:00", "2027-03-28 12:00+02:00"},
		"a last cycle cut short":     {WindowSpec{TimeZone: "UTC", Close: "00:50", Every: 20 * time.Minute}, "2027-01-01 05:00Z", "2027-01-01 00:50Z"},
	} {
		w, err := newWindow(c.spec)
		require.NoError(t, err, name)
		assert.Equal(t, instant(t, c.want).Format(time.RFC3339), w.closing(instant(t, c.at)).Format(time.RFC3339), name)
	}
}

// The model walks in small steps across a change of the clocks, and knows only
// the highest reading that the wall clock has shown.
func TestWindowsFollowTheWallClock(t *testing.T) {
	changes := [][2]string{
		{"Europe/Berlin", "2027-03-28 01:00Z"}, {"Europe/Berlin", "2027-10-31 01:00Z"}, {"America/New_York", "2040-11-04 06:00Z"},
		{"America/Santiago", "2027-04-04 03:00Z"}, {"America/Santiago", "2027-09-05 04:00Z"}, {"America/Havana", "2027-11-07 05:00Z"},
		{"Australia/Lord_Howe", "2027-04-03 15:00Z"}, {"Australia/Lord_Howe", "2027-10-02 15:30Z"}, {"Asia/Kathmandu", "2040-12-31 12:00Z"},
	}
	rapid.Check(t, func(t *rapid.T) {
		change := rapid.SampledFrom(changes).Draw(t, "change")
		open, length := 15*rapid.IntRange(0, 95).Draw(t, "open"), 15*rapid.IntRange(1, 96).Draw(t, "length")
		closedOn := time.Weekday(rapid.IntRange(0, 6).Draw(t, "closed on"))
		clock := func(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60%24, minutes%60) }
		spec := WindowSpec{TimeZone: change[0], Open: clock(open), Close: clock(open + length), Days: []string{fmt.Sprint((closedOn+1)%7, "-", (closedOn+6)%7)}}
		every, part := 24*60, 24*60
		if rapid.Bool().Draw(t, "cycles") {
			every = 15 * rapid.IntRange(5, 24).Draw(t, "every")
			part = 15 * rapid.IntRange(1, every/15).Draw(t, "part")
			spec.Every, spec.Length = time.Duration(every)*time.Minute, time.Duration(part)*time.Minute
		}
		w, err := newWindow(spec)
		require.NoError(t, err)

		var highest time.Time
		from := instant(t, change[1]).Add(-day)
		for at := from; at.Before(from.Add(2 * day)); at = at.Add(5 * time.Minute) {
			local := at.In(w.zone)
			if reading := time.Date(local.Year(), local.Month(), local.Day(), local.Hour(), local.Minute(), 0, 0, time.UTC); reading.After(highest) {
				highest = reading
			}
			shifted := highest.Add(-time.Duration(open) * time.Minute)
			into := shifted.Hour()*60 + shifted.Minute()
			if want := shifted.Weekday() != closedOn && into < length && into%every < part; want != at.Before(w.closing(at)) {
				t.Fatalf("%+v at %v: open should be %v, and the close is %v", spec, local, want, w.closing(at))
			}
		}
	})
}

func FuzzWindow(f *testing.F) {
	f.Add("fri-mon", "22:00", "6:00:30", "2027-01-01", int64(time.Hour), int64(time.Minute), int64(1800e15))
	f.Add("sun", "02:10", "02:20", "2027-03-21", int64(0), int64(0), int64(1806195600e9))
	f.Fuzz(func(t *testing.T, days, open, closes, except string, every, length, ns int64) {
		w, err := newWindow(WindowSpec{"Europe/Berlin", []string{days}, open, closes, time.Duration(every), time.Duration(length), []any{except}})
		if err != nil {
			require.Regexp(t, `^'\w+' must`, err.Error())
			return
		}
		at := time.Unix(0, ns)
		end := w.closing(at)
		require.WithinRange(t, end, at.Add(-22*day), at.Add(2*day))
		require.True(t, w.closing(end.Add(-1)).Equal(end), "it must be open just before it closes")
	})
}
