package kube

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const (
	// memory is how long a process or a pod can be named after it has gone. Spans come seconds late.
	memory = 5 * time.Minute
	// maxDeparted bounds the processes that are remembered so.
	maxDeparted = 16384
	// A process may be moved, most likely when it is young, so it is read again after 1, 2, 4 and
	// more rounds, up to this many.
	maxRest = 128
)

// process stays in one place: a pid that is found in another is taken for a new process.
type process struct {
	place
	// It came after from, and went before to.
	from, to time.Time
	// These count rounds.
	listed, read, rest int
	// watched is set once it has been handed over as a target; forsaken, once it has been taken back.
	watched, forsaken bool
}

// census keeps track of where each process is. Rounds are cheap, since most of them only list the pids.
type census struct {
	proc           string
	round          int
	last           time.Time // when the last round began
	live, departed map[uint32]*process
}

func newCensus(proc string) *census {
	return &census{proc: proc, live: map[uint32]*process{}, departed: map[uint32]*process{}}
}

func (c *census) list() ([]uint32, error) {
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
func (c *census) placeOf(pid uint32) (place, bool) {
	membership, err := os.ReadFile(filepath.Join(c.proc, strconv.Itoa(int(pid)), "cgroup"))
	return placeOf(string(membership)), err == nil
}

// A survey is what a round has read.
type survey struct {
	began  time.Time
	pids   []uint32
	places map[uint32]place
}

// survey reads the places of the processes that are new, due or wanted. It changes nothing, so
// lookups may go on meanwhile.
func (c *census) survey(now time.Time, wanted func(*process) bool) (s survey, err error) {
	s = survey{began: now, places: map[uint32]place{}}
	if s.pids, err = c.list(); err != nil {
		return s, err
	}
	for _, pid := range s.pids {
		if p := c.live[pid]; p == nil || c.round+1 >= p.read+p.rest || wanted(p) {
			if at, ok := c.placeOf(pid); ok {
				s.places[pid] = at
			}
		}
	}
	return s, nil
}

// take ends a round.
func (c *census) take(s survey) {
	c.round++
	for _, pid := range s.pids {
		p := c.live[pid]
		if at, read := s.places[pid]; read {
			if p == nil || !p.equal(at) {
				c.depart(pid, s.began)
				p = &process{place: at, from: c.last}
				c.live[pid] = p
			}
			p.read, p.rest = c.round, min(maxRest, max(1, 2*p.rest))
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
	if c.last = s.began; c.round%maxRest == 0 {
		maps.DeleteFunc(c.departed, func(_ uint32, p *process) bool { return s.began.Sub(p.to) > memory })
	}
}

func (c *census) depart(pid uint32, now time.Time) {
	if p := c.live[pid]; p != nil && (p.pods != nil || p.container != "") && len(c.departed) < maxDeparted {
		p.to, c.departed[pid] = now, p
	}
	delete(c.live, pid)
}

// during returns the place of whatever had a pid between two moments, or nowhere if that may
// have been either of two processes in containers.
func (c *census) during(pid uint32, from, to time.Time) place {
	now, before := c.live[pid], c.departed[pid]
	if now == nil && to.After(c.last) { // it may be newer than the last round
		if at, ok := c.placeOf(pid); ok {
			now = &process{place: at, from: c.last}
		}
	}
	isNow, isBefore := now != nil && !to.Before(now.from), before != nil && !to.Before(before.from) && !from.After(before.to)
	switch {
	case isBefore && (!isNow || now.equal(place{})): // with cgroup v1, a zombie is nowhere
		return before.place
	case isNow && !isBefore:
		return now.place
	default:
		return place{}
	}
}
