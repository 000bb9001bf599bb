package openwait

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

type child struct {
	pid record.PID
	ids []uint32 // its pid in each nested PID namespace, the outermost first
}

// listChildren maps each process to its children. It includes this process, which is never watched,
// because a watched shell may be waiting for it.
func (e *examiner) listChildren() map[record.PID][]child {
	children := map[record.PID][]child{}
	for _, pid := range append(slices.Clone(e.pids), record.PID(os.Getpid())) {
		if status, ok := e.status(record.TID(pid)); ok {
			children[status.Parent] = append(children[status.Parent], child{pid, status.IDs})
		}
	}
	return children
}

func (e *examiner) child(w *Wait) Finding {
	t := w.Thread
	var wanted int32 // the child's pid in the waiter's namespace; any child unless positive
	args, ok := e.args(w)
	switch name := e.Timeline.Syscalls.Name(w.Record.Syscall()); {
	case !ok:
	case name == "wait4":
		wanted = int32(args[0])
	case name == "waitid" && args[0] == unix.P_PID:
		wanted = int32(args[1])
	case name == "waitid" && args[0] == unix.P_PIDFD:
		return e.pidfd(t, int32(args[1]))
	}
	own, _ := e.status(t.TID)
	depth := len(own.IDs) - 1
	var pids []record.PID
	for _, c := range e.children()[t.PID] {
		if wanted <= 0 || depth >= 0 && depth < len(c.ids) && c.ids[depth] == uint32(wanted) {
			pids = append(pids, c.pid)
		}
	}
	return e.waitingForChildren(pids)
}

func (e *examiner) pidfd(t *Thread, fd int32) Finding {
	if file, _ := e.file(t.TID, fd); file.Process != 0 {
		return e.waitingForChildren([]record.PID{file.Process})
	}
	return e.waitingForChildren(nil)
}

func (e *examiner) waitingForChildren(pids []record.PID) Finding {
	f := Finding{Cause: cause.ProcessChild, Rank: Unsure}
	switch {
	case len(pids) == 0:
		f.Note = "the child is unknown: it is not among the watched processes"
	case len(pids) == 1 && int(pids[0]) == os.Getpid():
		f.Rank, f.Note = Idle, "it waits for this command"
	default:
		e.byOneOf(&f, "for", pids)
	}
	return f
}
