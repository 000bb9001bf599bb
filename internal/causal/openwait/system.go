package openwait

import (
	"errors"
	"os"
	"slices"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/record"
)

// maxReads is the budget of one snapshot: it bounds the calls to a System, each of which takes some
// microseconds.
const maxReads = 60_000

// System is where evidence comes from. [proc.Node] implements it for the running kernel.
type System interface {
	Call(record.TID) (proc.Call, error)
	Memory(tid record.TID, address uint64, into []byte) error
	Status(record.TID) (proc.Status, error)
	Descriptors(tid record.TID, limit int) ([]int32, error)
	Target(tid record.TID, fd int32) (string, error)
	File(tid record.TID, fd int32) (proc.File, error)
	Conflicts() ([]proc.Conflict, error)
	Network(record.TID) (string, error)
	Sockets(record.TID) ([]proc.Socket, error)
}

var (
	denied = Problem{
		"some processes' memory and descriptors cannot be read, so their waits name no holder",
		"run as root, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
	}
	overBudget = Problem{"there are too many waits and descriptors to look into them all", "watch fewer processes, with --pid"}
)

// reader keeps the calls to a System within maxReads, and collects the reasons for failures. A
// thread or a descriptor that has gone meanwhile is not reported.
type reader struct {
	system   System
	reads    int
	problems []Problem
}

func (r *reader) note(p Problem) {
	if !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

func query[T any](r *reader, question func() (T, error)) (answer T, ok bool) {
	r.reads++
	if r.reads > maxReads {
		r.note(overBudget)
		return answer, false
	}
	answer, err := question()
	if errors.Is(err, os.ErrPermission) {
		r.note(denied)
	}
	return answer, err == nil
}

// args returns the arguments of a wait's syscall, if the thread is still in that syscall.
func (r *reader) args(w *Wait) ([6]uint64, bool) {
	call, ok := query(r, func() (proc.Call, error) { return r.system.Call(w.Thread.TID) })
	return call.Args, ok && call.Syscall == w.Record.Syscall()
}

func (r *reader) memory(tid record.TID, address uint64, size int) ([]byte, bool) {
	return query(r, func() ([]byte, error) {
		buffer := make([]byte, size)
		return buffer, r.system.Memory(tid, address, buffer)
	})
}

func (r *reader) status(tid record.TID) (proc.Status, bool) {
	return query(r, func() (proc.Status, error) { return r.system.Status(tid) })
}

func (r *reader) target(tid record.TID, fd int32) string {
	target, _ := query(r, func() (string, error) { return r.system.Target(tid, fd) })
	return target
}

func (r *reader) file(tid record.TID, fd int32) (proc.File, bool) {
	return query(r, func() (proc.File, error) { return r.system.File(tid, fd) })
}
