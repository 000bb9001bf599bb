package openwait

import (
	"slices"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// pipeEnd is the reading or the writing end of a pipe.
type pipeEnd struct {
	target string
	inode  uint64
	reads  bool
}

func (e *examiner) pipe(t *Thread, fd int32, writing bool) Finding {
	f, role := Finding{Cause: cause.PipeBackpressure, Rank: Unsure, Resource: e.target(t.TID, fd)}, "empty, written by"
	if writing {
		f.Rank, role = Blocked, "full, read by"
	}
	own, ok := e.file(t.TID, fd)
	if !ok || f.Resource == "" {
		f.Note = "the holder is unknown: the descriptor could not be read"
		return f
	}
	other := pipeEnd{f.Resource, own.Inode, writing}
	pids, known := e.pipeEnds[other]
	if !known {
		pids = e.holders(other.target, func(d descriptor) bool {
			file, ok := e.file(d.tid, d.fd)
			return ok && file.Inode == other.inode && (other.reads && file.Reads || !other.reads && file.Writes)
		})
		e.pipeEnds[other] = pids
	}
	others := slices.DeleteFunc(slices.Clone(pids), func(pid record.PID) bool { return pid == t.PID })
	if len(others) == 0 && len(pids) > 0 {
		// Programs wake themselves through a pipe, from a thread or a signal handler.
		f.Note = "the holder is unknown: of the watched processes, only its own has the other end"
		if !writing {
			f.Rank = Idle
		}
		return f
	}
	e.byOtherEnd(&f, role, others)
	f.sole = f.sole && (len(others) == len(pids) || len(e.processes[t.PID]) == 1)
	return f
}
