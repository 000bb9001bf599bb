package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

const (
	// A program that has no process, or a ranked or overflow series that gains nothing, ends after this long.
	forgetAfter = 5 * time.Minute
	// A ranked metric may have this part of the series that another may.
	rankedShare   = 10
	rankEvery     = time.Minute
	maxContenders = 4096
)

// program is what the processes that share their series have in common.
type program struct {
	service, executable, container string
	pid                            record.PID
}

type account struct {
	program
	heard  time.Time
	series map[seriesKey]*series
}

type contender struct {
	account *account
	key     seriesKey
}

// ledger holds the series within their limits. What is refused one is added to the overflow's.
type ledger struct {
	maxPrograms, maxSeries int
	// What is added now has happened since the last collection.
	now, collected, ranked time.Time

	accounts       map[program]*account
	node, overflow *account
	open           map[*metric]int
	// contenders has what the refused series of ranked metrics have gained since the last ranking.
	contenders map[contender]uint64
}

func newLedger(maxPrograms, maxSeries int, now time.Time) *ledger {
	return &ledger{
		maxPrograms: maxPrograms, maxSeries: maxSeries, now: now, collected: now, ranked: now,
		accounts: map[program]*account{}, open: map[*metric]int{}, contenders: map[contender]uint64{},
		node: &account{series: map[seriesKey]*series{}}, overflow: &account{series: map[seriesKey]*series{}},
	}
}

// account keeps half of the places for programs that last, so that a storm of
// short-lived ones cannot shut a service out.
func (l *ledger) account(p program, lasts bool) *account {
	a := l.accounts[p]
	if a == nil {
		if len(l.accounts) >= l.maxPrograms || !lasts && 2*len(l.accounts) >= l.maxPrograms {
			return l.overflow
		}
		a = &account{program: p, series: map[seriesKey]*series{}}
		l.accounts[p] = a
	}
	a.heard = l.now
	return a
}

func (l *ledger) hasRoom(m *metric) bool {
	if m.ranked {
		return l.open[m] < max(1, l.maxSeries/rankedShare)
	}
	return l.open[m] < l.maxSeries
}

// isLimited is false for the series whose number the node sets.
func (l *ledger) isLimited(a *account) bool { return a != l.node && a != l.overflow }

// add adds to the sum of a series, and returns it.
func (l *ledger) add(a *account, m *metric, labels labels, sum uint64) *series {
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
		if s = (&series{opened: l.collected}); l.isLimited(a) {
			l.open[m]++
		}
		a.series[key] = s
	}
	s.changed, s.sum, s.recent = l.now, s.sum+sum, s.recent+sum
	return s
}

func (l *ledger) observe(a *account, m *metric, labels labels, bucket int, count, sum uint64) {
	l.add(a, m, labels, sum).observe(bucket, count)
}

func (l *ledger) measure(a *account, m *metric, labels labels, value float64) {
	if s := l.add(a, m, labels, 0); m.kind == gauge {
		s.level = max(s.level, value)
	} else {
		s.level += value
	}
}

func (l *ledger) retire(a *account, key seriesKey) {
	if s := a.series[key]; !s.retired {
		if s.retired = true; l.isLimited(a) {
			l.open[key.metric]--
		}
	}
}

// collect passes each account to send, the node's last. Series that have just ended are in it once more.
func (l *ledger) collect(send func(*account)) {
	if l.now.Sub(l.ranked) >= rankEvery {
		l.rank()
	}
	for _, a := range append(slices.Collect(maps.Values(l.accounts)), l.overflow, l.node) {
		gone := l.isLimited(a) && l.now.Sub(a.heard) > forgetAfter
		for key, s := range a.series {
			passing := key.metric.ranked || a == l.overflow
			if gone || key.metric.kind >= level && s.changed != l.now || passing && l.now.Sub(s.changed) > forgetAfter {
				l.retire(a, key)
			}
		}
		send(a)
		for key, s := range a.series {
			if s.level = 0; s.retired {
				delete(a.series, key)
			}
		}
		if gone {
			delete(l.accounts, a.program)
		}
	}
	l.collected = l.now
}

// rank gives the places of the lightest series to the refused ones that have gained over twice as much.
func (l *ledger) rank() {
	type entry struct {
		contender
		gained uint64
	}
	holders, refused := map[*metric][]entry{}, []entry{}
	for _, a := range l.accounts {
		for key, s := range a.series {
			if key.metric.ranked && !s.retired {
				holders[key.metric] = append(holders[key.metric], entry{contender{a, key}, s.recent})
			}
			s.recent = 0
		}
	}
	for c, gained := range l.contenders {
		if l.accounts[c.account.program] == c.account && c.account.series[c.key] == nil {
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
			l.retire(list[0].account, list[0].key)
			l.add(e.account, e.key.metric, e.key.labels, 0)
			holders[e.key.metric] = list[1:]
		}
	}
	clear(l.contenders)
	l.ranked = l.now
}
