package openwait

import (
	"slices"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// maxDescriptors bounds the descriptors that are listed, and leaves the rest of maxReads for the
// waits themselves.
const maxDescriptors = maxReads / 2

type descriptor struct {
	pid record.PID
	tid record.TID // a live thread of the process, through which to read the descriptor
	fd  int32
}

// descriptors indexes the watched processes' descriptors by their link target in /proc.
type descriptors struct {
	byTarget map[string][]descriptor
	// partial is set if some descriptors could not be read.
	partial bool
}

func (e *examiner) listDescriptors() *descriptors {
	d, left := &descriptors{byTarget: map[string][]descriptor{}}, maxDescriptors
	for _, pid := range e.pids {
		tid := e.processes[pid][0].TID
		fds, _ := query(e.reader, func() ([]int32, error) { return e.system.Descriptors(tid, left+1) })
		left -= len(fds)
		if left < 0 {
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

// holders returns the processes that have a target open with a descriptor that fits. It leaves out
// a process that only waits for a child that also has the target open, as a shell does.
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

// byOtherEnd names the holder among the processes that have the other end of a pipe or a socket.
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
