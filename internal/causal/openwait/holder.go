package openwait

import (
	"fmt"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

// byThread names a thread as the holder.
func (f *Finding) byThread(role string, t *Thread) {
	f.Role, f.Holder, f.Next, f.sole = role, t.Party(), t, true
}

// byProcess names a process as the holder, and its thread if it has just one.
func (e *examiner) byProcess(f *Finding, role string, pid record.PID) {
	switch threads := e.processes[pid]; len(threads) {
	case 0:
		f.Role, f.Holder, f.Note = role, record.NewParty(pid, 0, e.nameOf(pid)), notWatched(pid)
	case 1:
		f.byThread(role, threads[0])
	default:
		f.Role, f.Holder = role, record.NewParty(pid, 0, e.nameOf(pid))
		f.Note = fmt.Sprintf("which of its %d threads is unknown", len(threads))
	}
}

func notWatched(pid record.PID) string {
	return fmt.Sprintf("it is not watched: add --pid %d to follow it", pid)
}

// byOneOf names the holder if there is one candidate, and otherwise lists them.
func (e *examiner) byOneOf(f *Finding, role string, pids []record.PID) {
	const listed = 3
	if len(pids) == 1 {
		e.byProcess(f, role, pids[0])
		return
	}
	var names []string
	for _, pid := range pids[:min(len(pids), listed)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", e.nameOf(pid), pid))
	}
	if len(pids) > listed {
		names = append(names, fmt.Sprintf("%d more", len(pids)-listed))
	}
	f.Note = "the holder is unknown: one of " + strings.Join(names, ", ")
}

func (e *examiner) nameOf(pid record.PID) string {
	if main := e.Threads[record.TID(pid)]; main != nil {
		return main.Name
	}
	status, _ := e.status(record.TID(pid))
	return status.Name
}
