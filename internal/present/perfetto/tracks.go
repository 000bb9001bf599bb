package perfetto

import (
	"cmp"
	"maps"
	"slices"
)

type kind uint8

const (
	spans kind = iota
	waits
	states
	transfers
)

func (k kind) String() string { return [...]string{"spans", "waits", "states", "io"}[k] }

// process identifies a process by its pid, or by its service if the pid is not known.
type process struct {
	host, service string
	pid           uint32
}

type track struct {
	process
	tid    uint32
	thread string
	kind   kind
}

func compareTracks(a, b track) int {
	return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.pid, b.pid), cmp.Compare(a.service, b.service),
		cmp.Compare(a.tid, b.tid), cmp.Compare(a.kind, b.kind), cmp.Compare(a.thread, b.thread))
}

// numbers gives out ids. The format knows of one host and one track to a thread, so
// where the real id is taken, a new id is made up, above any that Linux gives.
type numbers struct {
	taken map[uint32]bool
	last  uint32
}

func (n *numbers) take(id uint32) uint32 {
	const firstMadeUp = 5_000_000
	if id == 0 || id >= firstMadeUp || n.taken[id] {
		n.last++
		return firstMadeUp + n.last
	}
	n.taken[id] = true
	return id
}

// layOut gives each slice its process and thread, and returns the metadata events that name them, followed by the slices.
func (t *timeline) layOut() []*event {
	names, all := []*event{}, []*event{}
	pids, tids, known := numbers{taken: map[uint32]bool{}}, numbers{taken: map[uint32]bool{}}, map[process]uint32{}
	for _, on := range slices.SortedFunc(maps.Keys(t.tracks), compareTracks) {
		if known[on.process] == 0 {
			known[on.process] = pids.take(on.pid)
			name := t.names[on.process]
			if on.host != "" {
				name = label(name, "on", on.host)
			}
			names = append(names, &event{Phase: "M", Name: "process_name", PID: known[on.process], Args: map[string]any{"name": name}})
		}
		for _, lane := range lanes(t.tracks[on]) {
			pid, tid, name := known[on.process], tids.take(on.tid), label(on.thread, on.kind)
			if on.tid != 0 && tid != on.tid {
				name = label(on.thread, on.tid, on.kind)
			}
			names = append(names,
				&event{Phase: "M", Name: "thread_name", PID: pid, TID: tid, Args: map[string]any{"name": name}},
				&event{Phase: "M", Name: "thread_sort_index", PID: pid, TID: tid, Args: map[string]any{"sort_index": len(names)}})
			for _, e := range lane {
				e.PID, e.TID = pid, tid
			}
			all = append(all, lane...)
		}
	}
	return append(names, all...)
}

// lanes parts slices so that those of one lane nest or lie apart: a reader drops any that merely overlap.
func lanes(list []*event) (parted [][]*event) {
	slices.SortStableFunc(list, func(a, b *event) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(b.Duration, a.Duration)) })
	const maxDepth = 200 // viewers limit the nesting of slices
	var open [][]*event
	for _, e := range list {
		n := 0
		for ; n < len(open); n++ {
			for len(open[n]) > 0 && open[n][len(open[n])-1].end() <= e.Time {
				open[n] = open[n][:len(open[n])-1]
			}
			if depth := len(open[n]); depth == 0 || depth < maxDepth && e.end() <= open[n][depth-1].end() {
				break
			}
		}
		if n == len(open) {
			open, parted = append(open, nil), append(parted, nil)
		}
		open[n], parted[n] = append(open[n], e), append(parted[n], e)
	}
	return parted
}
