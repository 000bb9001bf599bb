package openwait

import (
	"slices"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// maxDescriptors leaves part of the budget for the waits themselves.
const maxDescriptors = maxReads / 2

type descriptor struct {
	pid record.PID
	tid record.TID // by which to ask about it
	fd  int32
}

// descriptors are those of the watched processes.
type descriptors struct {
	byTarget map[string][]descriptor
	// partial is set if some could not be read.
	partial bool
}

func (e *examiner) listDescriptors() *descriptors {
	d, left := &descriptors{byTarget: map[string][]descriptor{}}, maxDescriptors
	for _, pid := range e.pids {
		tid := e.processes[pid][0].TID
		fds, _ := ask(e.reader, func() ([]int32, error) { return e.system.Descriptors(tid, left+1) })
		if left -= len(fds); left < 0 {
			e.note(overBudget)
			break
		}
		for _, fd := range fds {
			if target := e.target(tid, fd); target != "" {
				d.byTarget[target] = append(d.byTarget[target], descriptor{pid, tid, fd})
			}
		}
	}
	d.partial = slices.Contains(e.problems, overBudget) || slices.Contains(e.problems, denied)
	return d
}

// holders returns the processes that have a target open in a way that fits. It
// leaves out one that only waits for a child that has it too, as a shell does.
func (e *examiner) holders(target string, fits func(descriptor) bool) []record.PID {
	var pids []record.PID
	for _, d := range e.descriptors().byTarget[target] {
		if (len(pids) == 0 || pids[len(pids)-1] != d.pid) && fits(d) {
			pids = append(pids, d.pid)
		}
	}
	if len(pids) < 2 {
		return pids
	}
	return slices.DeleteFunc(slices.Clone(pids), func(pid record.PID) bool {
		threads := e.processes[pid]
		w := e.waits[threads[0].TID]
		return len(threads) == 1 && w != nil && e.Timeline.Syscalls.Class(w.Record.Syscall()) == syscalls.Child &&
			slices.ContainsFunc(e.children()[pid], func(c child) bool {
				_, found := slices.BinarySearch(pids, c.pid)
				return found
			})
	})
}

// byOtherEnd names whoever has the other end of a pipe or a socket.
func (e *examiner) byOtherEnd(f *Finding, role string, pids []record.PID) {
	switch partial := e.descriptors().partial; {
	case len(pids) > 0:
		e.byOneOf(f, role, pids)
		f.sole = f.sole && !partial
	case partial:
		f.Note = "the holder is unknown: not all descriptors could be read"
	default:
		f.Note = "the holder is unknown: no watched process has the other end; add its --pid"
	}
}
