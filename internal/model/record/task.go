package record

import (
	"hash/fnv"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// Task says who a thread is. A probe writes the record when the thread is first watched, at exec,
// and every few seconds while the thread is active.
type Task struct{ Record }

// IsGo reports whether the program is known to be written in Go.
func (t Task) IsGo() bool { return t.flags()&layout.TaskGo != 0 }

// IsExec reports whether the process has just replaced its program.
func (t Task) IsExec() bool { return t.flags()&layout.TaskExec != 0 }

// Started is when the process began. With the PID it identifies the process, even after the PID is reused.
func (t Task) Started() Time {
	return Time(le.Uint64(t.Record[layout.AtTaskStarted:]) & uint64(MaxTime-1))
}

// Cgroups are the task's group in the unified hierarchy and in the CPU controller's.
func (t Task) Cgroups() [2]Object {
	return [2]Object{Object(le.Uint64(t.Record[layout.AtTaskCgroup:])), Object(le.Uint64(t.Record[layout.AtTaskCPUCgroup:]))}
}

// Parent is the parent process.
func (t Task) Parent() PID { return PID(le.Uint32(t.Record[layout.AtTaskParent:])) }

// OwnPID is what getpid returns to the task.
func (t Task) OwnPID() uint32 { return le.Uint32(t.Record[layout.AtTaskOwnPID:]) }

// OwnTID is what gettid returns to the task.
func (t Task) OwnTID() uint32 { return le.Uint32(t.Record[layout.AtTaskOwnTID:]) }

// Name is the thread's comm.
func (t Task) Name() string { return text(t.Record[layout.AtTaskComm:][:layout.SizeofTaskComm]) }

// Host is the name in the task's UTS namespace.
func (t Task) Host() string { return text(t.Record[layout.AtTaskHost:][:layout.SizeofTaskHost]) }

// Instance is the hash, by [InstanceOf], of the service.instance.id that the process
// publishes. It is 0 if the process publishes none.
func (t Task) Instance() uint64 {
	if len(t.Record) < layout.AtTaskInstance+8 {
		return 0
	}
	return le.Uint64(t.Record[layout.AtTaskInstance:])
}

// Credentials holds the ids that decide whose spans a task may send.
type Credentials struct {
	// User is the task's real user id.
	User, EffectiveUser uint32
	// PIDs and Network number the task's namespaces. They are 0 for the Collector's PID
	// namespace, and for the host's network. A dead namespace's number is used again.
	PIDs, Network uint32
}

// Credentials returns zero for an older record, which ends before these fields.
func (t Task) Credentials() (s Credentials) {
	if len(t.Record) < layout.AtTaskNetNs+8 {
		return s
	}
	if t.flags()&layout.TaskNested != 0 {
		s.PIDs = le.Uint32(t.Record[layout.AtTaskPIDNs:])
	}
	s.User, s.EffectiveUser = le.Uint32(t.Record[layout.AtTaskUID:]), le.Uint32(t.Record[layout.AtTaskEUID:])
	s.Network = le.Uint32(t.Record[layout.AtTaskNetNs:])
	return s
}

// InstanceOf hashes a service.instance.id. The empty id gives 0.
func InstanceOf(id string) uint64 {
	if id == "" {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(id))
	return hash.Sum64()
}

// Context says that a thread's SDK has put the thread in another span since a probe
// last looked. Both ids are zero if the thread is in no span.
type Context struct{ Record }

// Trace is the trace's id.
func (c Context) Trace() [16]byte { return [16]byte(c.Record[layout.AtContextIds:]) }

// Span is the span's id.
func (c Context) Span() [8]byte { return [8]byte(c.Record[layout.AtContextIds+16:]) }

// IsUnscanned reports whether the probes have paused their scans of the process's Go queues.
func (t Task) IsUnscanned() bool { return t.flags()&layout.TaskUnscanned != 0 }
