package metrics

import (
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNothingIsLostAndNoLimitIsPassed(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		const maxPrograms, maxSeries = 4, 2 * rankedShare
		l := newSeriesTable(maxPrograms, maxSeries, time.Unix(0, 0))
		var added, ended uint64
		for range rapid.IntRange(1, 20).Draw(t, "collections") {
			l.now = l.now.Add(time.Duration(rapid.IntRange(1, 400).Draw(t, "seconds")) * time.Second)
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9999), 0, 60).Draw(t, "events") {
				a := l.resource(program{service: strconv.Itoa(n % 7)}, n%2 == 0)
				l.add(a, []*metric{calls, fileWait, fileWait}[n%3], labels{strconv.Itoa(n % 19)}, uint64(n))
				added += uint64(n)
			}
			shown, open := ended, map[*metric]int{calls: 0, fileWait: 0}
			l.collect(func(a *resource) {
				for key, s := range a.series {
					shown += s.sum
					if s.retired {
						ended += s.sum
					} else if l.isLimited(a) {
						open[key.metric]++
					}
				}
			})
			require.Equal(t, added, shown)
			require.Equal(t, open, map[*metric]int{calls: l.open[calls], fileWait: l.open[fileWait]})
			require.LessOrEqual(t, len(l.resources), maxPrograms)
			require.LessOrEqual(t, open[calls], maxSeries)
			require.LessOrEqual(t, open[fileWait], maxSeries/rankedShare)
		}
	})
}
