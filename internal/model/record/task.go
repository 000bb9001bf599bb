package record

import "hash/fnv"

const (
	taskSize    = 152
	contextSize = 56

	taskGo     = 1
	taskExec   = 2
	taskNested = 4
)

// Task says who a thread is. It comes when the thread is first watched, at exec,
// and every few seconds while the thread is active.
type Task struct{ Record }

// IsGo reports whether the program is known to be written in Go.
func (t Task) IsGo() bool { return t.flags()&taskGo != 0 }

// IsExec reports whether the process has just replaced its program.
func (t Task) IsExec() bool { return t.flags()&taskExec != 0 }

// Started is when the process began. With the PID it names the process for good.
func (t Task) Started() Time { return Time(le.Uint64(t.Record[32:]) & uint64(MaxTime-1)) }

// Cgroups are the task's group in the unified hierarchy and in the CPU controller's.
func (t Task) Cgroups() [2]Object {
	return [2]Object{Object(le.Uint64(t.Record[40:])), Object(le.Uint64(t.Record[48:]))}
}

// Parent is the parent process.
func (t Task) Parent() PID { return PID(le.Uint32(t.Record[56:])) }

// OwnPID is what getpid returns to the task.
func (t Task) OwnPID() uint32 { return le.Uint32(t.Record[60:]) }

// OwnTID is what gettid returns to the task.
func (t Task) OwnTID() uint32 { return le.Uint32(t.Record[64:]) }

// Name is the thread's comm.
func (t Task) Name() string { return text(t.Record[72:88]) }

// Host is the name in the task's UTS namespace.
func (t Task) Host() string { return text(t.Record[88:152]) }

// Instance stands for the service.instance.id that the process publishes. It is 0
// if it publishes none.
func (t Task) Instance() uint64 {
	if len(t.Record) < taskSize+8 {
		return 0
	}
	return le.Uint64(t.Record[taskSize:])
}

// Standing is what decides whose spans a task may send.
type Standing struct {
	// User is its real user id.
	User, EffectiveUser uint32
	// PIDs and Network number its namespaces. They are 0 for the collector's PID
	// namespace, and for the host's network. A dead namespace's number is used again.
	PIDs, Network uint32
}

// Standing is zero in a record from before there was one.
func (t Task) Standing() (s Standing) {
	if len(t.Record) < taskSize+24 {
		return s
	}
	if t.flags()&taskNested != 0 {
		s.PIDs = le.Uint32(t.Record[68:])
	}
	s.User, s.EffectiveUser, s.Network = le.Uint32(t.Record[160:]), le.Uint32(t.Record[164:]), le.Uint32(t.Record[168:])
	return s
}

// InstanceOf is the number that stands for a service.instance.id.
func InstanceOf(id string) uint64 {
	if id == "" {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(id))
	return hash.Sum64()
}

// Context says that a thread's SDK has put it in another span since the last
// look. Both ids are zero for none.
type Context struct{ Record }

// Trace is the trace's id.
func (c Context) Trace() [16]byte { return [16]byte(c.Record[32:]) }

// Span is the span's id.
func (c Context) Span() [8]byte { return [8]byte(c.Record[48:]) }
