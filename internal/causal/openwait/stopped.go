package openwait

import (
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

func (e *examiner) stopped(t *Thread) Finding {
	const role = "traced by"
	f := Finding{Cause: cause.ProcessStopped, Rank: Blocked}
	status, ok := e.status(t.TID)
	switch {
	case !ok:
	case status.State == 'T':
		f.Note = "by a signal, whose sender is unknown; SIGCONT resumes it"
	case status.State != 't':
		f.Note = "by the freezer"
	case e.Threads[status.Tracer] != nil:
		f.byThread(role, e.Threads[status.Tracer])
	default:
		if tracer, ok := e.status(status.Tracer); ok {
			f.Role, f.Holder, f.Note = role, record.NewParty(tracer.PID, status.Tracer, tracer.Name), notWatched(tracer.PID)
		} else {
			f.Note = "by a tracer outside this PID namespace"
		}
	}
	return f
}
