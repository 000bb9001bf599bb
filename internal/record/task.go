package record

const (
	taskSize = 152

	taskGo   = 1
	taskExec = 2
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
