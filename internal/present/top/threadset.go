package top

import (
	"errors"
	"maps"
	"os"

	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/record"
)

// threadSet holds the live threads of the targets. A timeline would not do: it forgets a
// thread that makes no records, as a hung thread does.
type threadSet map[record.TID]*openwait.Thread

// read takes in a chunk's records, and notes the threads that exited. They stay
// listed until the frame in which they last ran is made.
func (r threadSet) read(records []byte, exited map[record.TID]bool) {
	for len(records) > 0 {
		rec, rest, err := record.Next(records)
		if err != nil {
			return // the timeline reports it
		}
		records = rest
		switch rec.Type() {
		case record.TypeTask:
			task := record.Task{Record: rec}
			r[rec.TID()] = &openwait.Thread{PID: rec.PID(), TID: rec.TID(), Name: task.Name(), OwnTID: task.OwnTID(), IsGo: task.IsGo()}
			delete(exited, rec.TID())
		case record.TypeExit:
			exited[rec.TID()] = true
		default:
		}
	}
}

// reconcile corrects the set from /proc, since records can be lost. Only the
// threads on a CPU lack an open wait, so few are looked up.
func (r threadSet) reconcile(system openwait.System, open []record.Wait, exited map[record.TID]bool) {
	waiting := make(map[record.TID]bool, len(open))
	for _, w := range open {
		waiting[w.TID()] = true
		if r[w.TID()] != nil && r[w.TID()].PID == w.PID() {
			continue
		}
		if s, err := system.Status(w.TID()); err == nil && !s.Exited() {
			r[w.TID()] = &openwait.Thread{PID: w.PID(), TID: w.TID(), Name: s.Name, OwnTID: s.IDs[len(s.IDs)-1]}
			delete(exited, w.TID())
		}
	}
	for tid, t := range r {
		if !waiting[tid] && !exited[tid] {
			if s, err := system.Status(tid); errors.Is(err, os.ErrNotExist) || err == nil && (s.Exited() || s.PID != t.PID) {
				exited[tid] = true
			}
		}
	}
}

func (r threadSet) without(exited map[record.TID]bool) threadSet {
	live := maps.Clone(r)
	maps.DeleteFunc(live, func(tid record.TID, _ *openwait.Thread) bool { return exited[tid] })
	return live
}
