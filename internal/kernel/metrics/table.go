package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

const (
	// forgetAfter is when the series of a program with no process end, and also a ranked or
	// overflow series that gains nothing.
	forgetAfter = 5 * time.Minute
	// A ranked metric may have 1/rankedShare of the series that another metric may.
	rankedShare   = 10
	rankEvery     = time.Minute
	maxContenders = 4096
)

// program is what the processes that share their series have in common.
type program struct {
	service, executable, container string
	pid                            record.PID
}

type resource struct {
	program
	lastSeen time.Time
	series   map[seriesKey]*series
}

type contender struct {
	resource *resource
	key      seriesKey
}

// seriesTable holds the series within the limits on cardinality. A measurement that is refused a
// series is added to the overflow resource.
type seriesTable struct {
	maxPrograms, maxSeries int
	// now, collected and ranked are the times of this gathering, of the last collection and of the
	// last ranking. What is added now has happened since collected.
	now, collected, ranked time.Time

	resources      map[program]*resource
	node, overflow *resource
	open           map[*metric]int
	// contenders has what the refused series of ranked metrics have gained since the last ranking.
	contenders map[contender]uint64
}

func newSeriesTable(maxPrograms, maxSeries int, now time.Time) *seriesTable {
	return &seriesTable{
		maxPrograms: maxPrograms, maxSeries: maxSeries, now: now, collected: now, ranked: now,
		resources: map[program]*resource{}, open: map[*metric]int{}, contenders: map[contender]uint64{},
		node: &resource{series: map[seriesKey]*series{}}, overflow: &resource{series: map[seriesKey]*series{}},
	}
}

// resource returns a program's resource, or the overflow if there is no room. Half of the room is
// kept for long-lived programs, so that a storm of short-lived ones cannot shut a service out.
func (l *seriesTable) resource(p program, longLived bool) *resource {
	a := l.resources[p]
	if a == nil {
		if len(l.resources) >= l.maxPrograms || !longLived && 2*len(l.resources) >= l.maxPrograms {
			return l.overflow
		}
		a = &resource{program: p, series: map[seriesKey]*series{}}
		l.resources[p] = a
	}
	a.lastSeen = l.now
	return a
}

func (l *seriesTable) hasRoom(m *metric) bool {
	if m.ranked {
		return l.open[m] < max(1, l.maxSeries/rankedShare)
	}
	return l.open[m] < l.maxSeries
}

// isLimited is false for the node's and the overflow's series, whose number is bounded anyway.
func (l *seriesTable) isLimited(a *resource) bool { return a != l.node && a != l.overflow }

// add adds to the sum of a series, and returns the series.
func (l *seriesTable) add(a *resource, m *metric, labels labels, sum uint64) *series {
	key := seriesKey{m, labels}
	if a == l.overflow {
		key.labels = [len(labels)]string{}
	}
	s := a.series[key]
	if s == nil || s.retired {
		if l.isLimited(a) && !l.hasRoom(m) {
			if c := (contender{a, key}); m.ranked && (len(l.contenders) < maxContenders || l.contenders[c] > 0) {
				l.contenders[c] += sum
			}
			return l.add(l.overflow, m, labels, sum)
		}
		s = (&series{opened: l.collected})
		if l.isLimited(a) {
			l.open[m]++
		}
		a.series[key] = s
	}
	s.changed, s.sum, s.recent = l.now, s.sum+sum, s.recent+sum
	return s
}

func (l *seriesTable) observe(a *resource, m *metric, labels labels, bucket int, count, sum uint64) {
	l.add(a, m, labels, sum).observe(bucket, count)
}

func (l *seriesTable) measure(a *resource, m *metric, labels labels, value float64) {
	if s := l.add(a, m, labels, 0); m.kind == gauge {
		s.level = max(s.level, value)
	} else {
		s.level += value
	}
}

func (l *seriesTable) retire(a *resource, key seriesKey) {
	if s := a.series[key]; !s.retired {
		s.retired = true
		if l.isLimited(a) {
			l.open[key.metric]--
		}
	}
}

// collect passes each resource to send, the node's last. A series that has just ended is sent once
// more, marked as retired.
func (l *seriesTable) collect(send func(*resource)) {
	if l.now.Sub(l.ranked) >= rankEvery {
		l.rank()
	}
	for _, a := range append(slices.Collect(maps.Values(l.resources)), l.overflow, l.node) {
		gone := l.isLimited(a) && l.now.Sub(a.lastSeen) > forgetAfter
		for key, s := range a.series {
			transient := key.metric.ranked || a == l.overflow
			if gone || key.metric.kind >= level && s.changed != l.now || transient && l.now.Sub(s.changed) > forgetAfter {
				l.retire(a, key)
			}
		}
		send(a)
		for key, s := range a.series {
			s.level = 0
			if s.retired {
				delete(a.series, key)
			}
		}
		if gone {
			delete(l.resources, a.program)
		}
	}
	l.collected = l.now
}

// rank replaces the lightest series of ranked metrics with refused series that have gained over
// twice as much.
func (l *seriesTable) rank() {
	type entry struct {
		contender
		gained uint64
	}
	holders, refused := map[*metric][]entry{}, []entry{}
	for _, a := range l.resources {
		for key, s := range a.series {
			if key.metric.ranked && !s.retired {
				holders[key.metric] = append(holders[key.metric], entry{contender{a, key}, s.recent})
			}
			s.recent = 0
		}
	}
	for c, gained := range l.contenders {
		if l.resources[c.resource.program] == c.resource && c.resource.series[c.key] == nil {
			refused = append(refused, entry{c, gained})
		}
	}
	lightestFirst := func(a, b entry) int { return cmp.Compare(a.gained, b.gained) }
	for _, list := range holders {
		slices.SortFunc(list, lightestFirst)
	}
	slices.SortFunc(refused, lightestFirst)
	for _, e := range slices.Backward(refused) {
		if list := holders[e.key.metric]; len(list) > 0 && e.gained > 2*list[0].gained {
			l.retire(list[0].resource, list[0].key)
			l.add(e.resource, e.key.metric, e.key.labels, 0)
			holders[e.key.metric] = list[1:]
		}
	}
	clear(l.contenders)
	l.ranked = l.now
}
