package metrics

import (
	"time"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

// idleness is how long a thread had been idle at the last census, since it was first watched.
type idleness struct {
	watched record.Time
	idle    time.Duration
}

type pool struct {
	owner      probe.OwnerID
	threads    int
	idle, time time.Duration
}

// measurePools measures the thread pools in a census. now is the time of that census, and last of
// the one before.
func (m *Meter) measurePools(threads []probe.Thread, last, now record.Time) {
	type inProcess struct {
		pid  record.PID
		name string
	}
	pools, known := map[inProcess]pool{}, make(map[record.TID]idleness, len(m.idleness))
	for _, t := range threads {
		// Go's threads are not a pool, and a main thread does other work than the threads that it
		// starts.
		if t.Go || uint32(t.TID) == uint32(t.PID) {
			continue
		}
		known[t.TID] = idleness{t.Watched, t.Idle}
		idle, from := t.Idle, t.Watched
		if before := m.idleness[t.TID]; before.watched == t.Watched {
			idle, from = t.Idle-before.idle, last
		}
		key, lived := inProcess{t.PID, threadName(t.Name)}, max(0, now.Sub(from))
		p := pools[key]
		pools[key] = pool{t.Owner, p.threads + 1, p.idle + min(max(0, idle), lived), p.time + lived}
	}
	m.idleness = known
	// A gauge keeps the maximum, so a program reports the utilization of its busiest process.
	for key, p := range pools {
		if p.threads >= 2 && p.time > 0 {
			a := m.resourceOf(p.owner)
			m.seriesTable.measure(a, poolSize, labels{key.name}, float64(p.threads))
			m.seriesTable.measure(a, poolUtilization, labels{key.name}, 1-float64(p.idle)/float64(p.time))
		}
	}
}
