package kube

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	// retention is how long a process or a pod can be named after it has gone. Spans come seconds late.
	retention = 5 * time.Minute
	// maxDeparted bounds the ended processes that are remembered.
	maxDeparted = 16384
	// A process may be moved, most likely when it is young, so its cgroups are read again after
	// 1, 2, 4 and more rounds, up to this many.
	maxRereadRounds = 128
)

// process stays in one place: a pid that is found in another is taken for a new process.
type process struct {
	place
	// The process came to the place after from, and left before to.
	from, to time.Time
	// listed and read are the last rounds in which its pid was listed and its cgroups were
	// read. They are read again rereadAfter rounds later.
	listed, read, rereadAfter int
	// watched is set once it has been passed to Options.Adopt, and removed once it has been
	// passed to Options.Remove.
	watched, removed bool
}

// processTable keeps track of where each process is. Rounds are cheap, since most of them only list the pids.
type processTable struct {
	proc           string
	round          int
	last           time.Time // when the last round began
	live, departed map[uint32]*process
}

func newProcessTable(proc string) *processTable {
	return &processTable{proc: proc, live: map[uint32]*process{}, departed: map[uint32]*process{}}
}

func (c *processTable) list() ([]uint32, error) {
	dir, err := os.Open(c.proc)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	pids := make([]uint32, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.ParseUint(name, 10, 32); err == nil {
			pids = append(pids, uint32(pid))
		}
	}
	return pids, err
}

// placeOf reports false for a process that has gone.
func (c *processTable) placeOf(pid uint32) (place, bool) {
	membership, err := os.ReadFile(filepath.Join(c.proc, strconv.Itoa(int(pid)), "cgroup"))
	return placeOf(string(membership)), err == nil
}

// A scan is what a round has read.
type scan struct {
	began  time.Time
	pids   []uint32
	places map[uint32]place
}

// scan reads the places of the processes that are new, due or wanted. It changes nothing, so
// lookups may go on meanwhile.
func (c *processTable) scan(now time.Time, wanted func(*process) bool) (s scan, err error) {
	s = scan{began: now, places: map[uint32]place{}}
	if s.pids, err = c.list(); err != nil {
		return s, err
	}
	for _, pid := range s.pids {
		if p := c.live[pid]; p == nil || c.round+1 >= p.read+p.rereadAfter || wanted(p) {
			if at, ok := c.placeOf(pid); ok {
				s.places[pid] = at
			}
		}
	}
	return s, nil
}

// apply ends a round with what its scan has read.
func (c *processTable) apply(s scan) {
	c.round++
	for _, pid := range s.pids {
		p := c.live[pid]
		if at, read := s.places[pid]; read {
			if p == nil || !p.equal(at) {
				c.depart(pid, s.began)
				p = &process{place: at, from: c.last}
				c.live[pid] = p
			}
			p.read, p.rereadAfter = c.round, min(maxRereadRounds, max(1, 2*p.rereadAfter))
		}
		if p != nil {
			p.listed = c.round
		}
	}
	for pid, p := range c.live {
		if p.listed != c.round {
			c.depart(pid, s.began)
		}
	}
	c.last = s.began
	if c.round%maxRereadRounds == 0 {
		maps.DeleteFunc(c.departed, func(_ uint32, p *process) bool { return s.began.Sub(p.to) > retention })
	}
}

func (c *processTable) depart(pid uint32, now time.Time) {
	if p := c.live[pid]; p != nil && (p.pods != nil || p.container != "") && len(c.departed) < maxDeparted {
		p.to, c.departed[pid] = now, p
	}
	delete(c.live, pid)
}

// during returns the place of whatever had a pid between two moments, or the zero place if that
// may have been either of two processes in containers.
func (c *processTable) during(pid uint32, from, to time.Time) place {
	now, before := c.live[pid], c.departed[pid]
	if now == nil && to.After(c.last) { // the process may be newer than the last round
		if at, ok := c.placeOf(pid); ok {
			now = &process{place: at, from: c.last}
		}
	}
	isNow, isBefore := now != nil && !to.Before(now.from), before != nil && !to.Before(before.from) && !from.After(before.to)
	switch {
	case isBefore && (!isNow || now.equal(place{})): // with cgroup v1, a zombie has the zero place
		return before.place
	case isNow && !isBefore:
		return now.place
	default:
		return place{}
	}
}
