package timelinetest

import (
	"cmp"
	"encoding/hex"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// Thread writes the records of one thread. Runs and waits advance its clock; the
// other records are written at the moment that it has reached.
type Thread struct {
	// Now is the moment that the thread has reached.
	Now time.Duration
	// CPU is at first the thread's own, so that no two threads' runs overlap on one.
	CPU uint16

	builder *Builder
	pid     record.PID
	tid     record.TID
}

// Thread announces a plain thread at the origin.
func (b *Builder) Thread(pid record.PID, tid record.TID) *Thread {
	return b.Unannounced(pid, tid).Task(Task{})
}

// Unannounced returns a thread for which no task record has been written.
func (b *Builder) Unannounced(pid record.PID, tid record.TID) *Thread {
	return &Thread{CPU: uint16(tid), builder: b, pid: pid, tid: tid}
}

func (t *Thread) write(kind record.Type, detail uint8, flags uint16, duration time.Duration, fields ...any) *Thread {
	t.builder.write(header{0, kind, detail, t.CPU, flags, t.pid, t.tid, int64(At(t.Now)), int64(duration)}, fields...)
	return t
}

// At moves the thread's clock, and writes nothing.
func (t *Thread) At(moment time.Duration) *Thread {
	t.Now = moment
	return t
}

// Task describes a thread. Its zero value is "app" on the node itself, started at
// the origin.
type Task struct {
	Name, Host        string
	Started           time.Duration
	Cgroup, CPUCgroup record.Object
	Parent            record.PID
	OwnPID, OwnTID    uint32
	Go, Exec          bool
	Instance          string
	record.Standing
}

// Task announces the thread.
func (t *Thread) Task(k Task) *Thread {
	return t.write(record.TypeTask, 0, flag(k.Go, 1)|flag(k.Exec, 2)|flag(k.PIDs != 0, 4), 0, At(k.Started), k.Cgroup, k.CPUCgroup, k.Parent,
		cmp.Or(k.OwnPID, uint32(t.pid)), cmp.Or(k.OwnTID, uint32(t.tid)), k.PIDs,
		chars(cmp.Or(k.Name, "app"), 16), chars(cmp.Or(k.Host, Host), 64), record.InstanceOf(k.Instance), k.User, k.EffectiveUser, uint64(k.Network))
}

// Exit ends the thread.
func (t *Thread) Exit() *Thread { return t.write(record.TypeExit, 0, 0, 0) }

// Work describes a run. Its zero value is user time, with the syscall probes on.
type Work struct {
	System, Faulting time.Duration
	Minor, Major     uint32
	// Polled is how far into the run the last epoll call returned.
	Polled                            time.Duration
	Calls                             []Call
	Untimed, Tick, Collecting, Sparse bool
}

// Call is one syscall's share of a run. An FD of 0 stands for none.
type Call struct {
	Syscall string
	Count   uint16
	FD      int32
	OnCPU   time.Duration
}

// Run writes a run that is all user time.
func (t *Thread) Run(d time.Duration) *Thread { return t.Work(d, Work{}) }

// Work writes a run.
func (t *Thread) Work(d time.Duration, w Work) *Thread {
	fields := []any{[]uint32{uint32(w.System), uint32(w.Faulting), w.Minor, w.Major, uint32(w.Polled)}}
	for _, c := range w.Calls {
		fields = append(fields, Syscall(c.Syscall), c.Count, cmp.Or(c.FD, -1), uint32(c.OnCPU))
	}
	t.Now += d
	return t.write(record.TypeRun, uint8(len(w.Calls)), flag(!w.Untimed, 1)|flag(w.Tick, 2)|flag(w.Collecting, 4)|flag(w.Sparse, 8), d, fields...)
}

// Wait describes time off the CPU. An FD of 0 stands for none.
type Wait struct {
	Syscall string
	// Flags gains HasWaker and HasRival by itself.
	Flags  record.WaitFlag
	Kind   record.ObjectKind
	Object record.Object
	FD     int32
	// Queued is the end of the wait that was spent runnable: all of it, if Preempted.
	Queued, Timeout time.Duration
	Waker, Rival    Party
}

// Party is a waker or a rival. Its zero value is nobody.
type Party struct {
	PID  record.PID
	TID  record.TID
	Name string
}

// Wait writes a wait.
func (t *Thread) Wait(d time.Duration, w Wait) *Thread {
	if w.Flags&record.Preempted != 0 {
		w.Queued = d
	}
	fields := []any{w.Queued, w.Object, Syscall(w.Syscall), uint16(w.Timeout.Milliseconds()), cmp.Or(w.FD, -1)}
	for i, p := range []Party{w.Waker, w.Rival} {
		if p != (Party{}) {
			w.Flags |= record.HasWaker << i
			fields = append(fields, p.PID, p.TID, chars(p.Name, 16))
		}
	}
	t.Now += d
	return t.write(record.TypeWait, uint8(w.Kind), uint16(w.Flags), d, fields...)
}

// Sleep writes a wait in nanosleep.
func (t *Thread) Sleep(d time.Duration) *Thread {
	return t.Wait(d, Wait{Syscall: "nanosleep", Flags: record.EndedByTimer})
}

// Transfer describes a send or a receive.
type Transfer struct {
	Socket        record.Object
	Bytes         int32
	Send, Request bool
	// Unread is how long received bytes had lain in the socket.
	Unread time.Duration
	// Trace and Span are the ids of a traceparent header, if Trace is not zero.
	Trace [16]byte
	Span  [8]byte
}

// Transfer writes a send or a receive.
func (t *Thread) Transfer(x Transfer) *Thread {
	var ids []byte
	if x.Trace != [16]byte{} {
		ids = hex.AppendEncode(hex.AppendEncode(nil, x.Trace[:]), x.Span[:])
	}
	flags := flag(x.Send, 1) | flag(x.Request, 2) | flag(ids != nil, 4)
	return t.write(record.TypeTransfer, 0, flags, x.Unread, x.Socket, x.Bytes, uint32(0), ids)
}

// Block writes a block request that took d, and completes now.
func (t *Thread) Block(d time.Duration, device string, bytes uint32) *Thread {
	return t.write(record.TypeBlock, 0, 0, d, bytes, uint32(0), chars(device, 16))
}

// OthersBlock writes such a request of a task that is no target.
func (t *Thread) OthersBlock(d time.Duration, device string, bytes uint32, owner Party, carried bool) *Thread {
	return t.builder.Unannounced(0, 0).At(t.Now).
		write(record.TypeBlock, 1, 1|flag(carried, 2), d, bytes, uint32(0), chars(device, 16), owner.PID, owner.TID, chars(owner.Name, 16))
}

// Stall writes one that took amount of the last d.
func (t *Thread) Stall(kind record.StallKind, d, amount time.Duration, cgroup record.Object, device string) *Thread {
	return t.write(record.TypeStall, uint8(kind), 0, d, amount, cgroup, chars(device, 16))
}

// Connection writes an event that took d. Every connection has the same listener.
func (t *Thread) Connection(socket record.Object, event record.ConnectionEvent, d time.Duration) *Thread {
	return t.write(record.TypeConnection, uint8(event), 0, d, socket, record.Object(99))
}

// Answered names the other end of a socket.
func (t *Thread) Answered(socket record.Object, peer Party) *Thread {
	return t.write(record.TypeConnection, uint8(record.Answered), 0, 0, socket, peer.PID, peer.TID, chars(peer.Name, 16))
}

// Sighting describes what a goroutine did in the Stretch that ends now.
type Sighting struct {
	Event     record.Event
	Goroutine record.Goroutine
	Stretch   time.Duration
	Park      record.Park
	// Object is a socket, or the kernel time at which a sleep is due.
	Object       uint64
	Switches     uint8
	Prompt, Owns bool
}

// Sighting writes a sighting.
func (t *Thread) Sighting(s Sighting) *Thread {
	return t.write(record.TypeGoroutine, uint8(s.Event), flag(s.Prompt, 1)|flag(s.Owns, 2), s.Stretch,
		s.Goroutine, s.Object, s.Park, s.Switches, [6]byte{})
}

// Sample returns records of every type, as a seed for fuzzing. Thread 10 of
// process 10 is on a CPU in the first millisecond and in the fortieth.
func Sample() []byte {
	const ms = time.Millisecond
	b := New()
	b.Unannounced(10, 10).Name(1, "/system.slice/app.service").Task(Task{Cgroup: 1}).
		Endpoints(2, "127.0.0.1:8080", "127.0.0.1:40000").UnixEndpoints(3, "/run/db.sock").Name(4, "/data/wal").
		Transfer(Transfer{Socket: 2, Bytes: 90, Request: true, Trace: [16]byte{1}, Span: [8]byte{2}}).
		Work(2*ms, Work{System: ms, Faulting: ms / 2, Minor: 9, Calls: []Call{{"read", 3, 5, ms}}}).
		Wait(30*ms, Wait{Syscall: "fsync", Flags: record.IOWait, Kind: record.File, Object: 4, FD: 6}).Block(20*ms, "vda", 4096).
		Run(ms).Wait(5*ms, Wait{Syscall: "futex", Kind: record.Futex, Queued: ms, Waker: Party{10, 11, "worker"}, Rival: Party{30, 30, "hog"}}).
		Run(2*ms).Transfer(Transfer{Socket: 2, Bytes: 40, Send: true}).
		Stall(record.Reclaiming, ms, ms/2, 1, "").Connection(2, record.Resent, 0).Answered(2, Party{40, 40, "client"}).Exit().
		OthersBlock(ms, "vda", 4096, Party{50, 50, "dd"}, true)
	b.Unannounced(20, 20).Task(Task{Go: true}).Sighting(Sighting{Event: record.Arrived, Goroutine: 7}).Run(40 * ms).
		Sighting(Sighting{Event: record.Left, Goroutine: 7, Stretch: ms, Park: record.ParkSleep})
	return b.Records()
}
