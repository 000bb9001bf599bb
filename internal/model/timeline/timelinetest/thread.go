package timelinetest

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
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

func (t *Thread) write(kind record.Type, detail uint8, flags uint16, duration time.Duration, body fields) *Thread {
	b := fields{
		layout.AtHeaderType: kind, layout.AtHeaderDetail: detail, layout.AtHeaderCPU: t.CPU, layout.AtHeaderFlags: flags,
		layout.AtHeaderPID: t.pid, layout.AtHeaderTID: t.tid, layout.AtHeaderTime: At(t.Now), layout.AtHeaderDuration: duration,
	}.put(make([]byte, 0, layout.SizeofRun))
	b = body.put(b)
	binary.LittleEndian.PutUint16(b[layout.AtHeaderSize:], uint16(len(b)))
	t.builder.records = append(t.builder.records, b...)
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
	record.Credentials
}

// Task announces the thread.
func (t *Thread) Task(k Task) *Thread {
	return t.write(record.TypeTask, 0, flag(k.Go, layout.TaskGo)|flag(k.Exec, layout.TaskExec)|flag(k.PIDs != 0, layout.TaskNested), 0, fields{
		layout.AtTaskStarted: At(k.Started), layout.AtTaskCgroup: k.Cgroup, layout.AtTaskCPUCgroup: k.CPUCgroup, layout.AtTaskParent: k.Parent,
		layout.AtTaskOwnPID: cmp.Or(k.OwnPID, uint32(t.pid)), layout.AtTaskOwnTID: cmp.Or(k.OwnTID, uint32(t.tid)), layout.AtTaskPIDNs: k.PIDs,
		layout.AtTaskComm: chars(cmp.Or(k.Name, "app"), layout.SizeofTaskComm), layout.AtTaskHost: chars(cmp.Or(k.Host, Host), layout.SizeofTaskHost),
		layout.AtTaskInstance: record.InstanceOf(k.Instance), layout.AtTaskUID: k.User, layout.AtTaskEUID: k.EffectiveUser, layout.AtTaskNetNs: uint64(k.Network),
	})
}

// Exit ends the thread.
func (t *Thread) Exit() *Thread { return t.write(record.TypeExit, 0, 0, 0, nil) }

// Work describes a run. Its zero value is user time, with the syscall probes on.
type Work struct {
	System, Faulting time.Duration
	Minor, Major     uint32
	// Polled is how far into the run the last epoll call returned.
	Polled time.Duration
	// Lent is the time of brief preemptions. It rules out Calls.
	Lent                        time.Duration
	Calls                       []Call
	Untimed, Tick, InGC, Sparse bool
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
	var calls []byte
	for _, c := range w.Calls {
		calls = append(calls, fields{
			layout.AtCallNr: Syscall(c.Syscall), layout.AtCallCount: c.Count, layout.AtCallFD: cmp.Or(c.FD, -1), layout.AtCallNs: uint32(c.OnCPU),
		}.put(nil)...)
	}
	t.Now += d
	flags := flag(!w.Untimed, layout.RunTimed) | flag(w.Tick, layout.RunTick) | flag(w.InGC, layout.RunCollecting) | flag(w.Sparse, layout.RunSparse)
	if w.Lent > 0 {
		flags, calls = flags|layout.RunLent, fields{0: uint32(w.Lent)}.put(nil)
	}
	return t.write(record.TypeRun, uint8(len(w.Calls)), flags, d, fields{
		layout.AtRunSystemNs: uint32(w.System), layout.AtRunFaultNs: uint32(w.Faulting), layout.AtRunMinorFaults: w.Minor, layout.AtRunMajorFaults: w.Major,
		layout.AtRunPolled: uint32(w.Polled), layout.AtRunCalls: calls,
	})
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

func (p Party) encode() []byte {
	return fields{layout.AtPartyPID: p.PID, layout.AtPartyTID: p.TID, layout.AtPartyComm: chars(p.Name, layout.SizeofPartyComm)}.put(nil)
}

// Wait writes a wait.
func (t *Thread) Wait(d time.Duration, w Wait) *Thread {
	if w.Flags&record.Preempted != 0 {
		w.Queued = d
	}
	var parties []byte
	for i, p := range []Party{w.Waker, w.Rival} {
		if p != (Party{}) {
			w.Flags |= record.HasWaker << i
			parties = append(parties, p.encode()...)
		}
	}
	t.Now += d
	return t.write(record.TypeWait, uint8(w.Kind), uint16(w.Flags), d, fields{
		layout.AtWaitQueued: w.Queued, layout.AtWaitObject: w.Object, layout.AtWaitNr: Syscall(w.Syscall),
		layout.AtWaitTimeoutMs: uint16(w.Timeout.Milliseconds()), layout.AtWaitFD: cmp.Or(w.FD, -1), layout.AtWaitParties: parties,
	})
}

// Sleep writes a wait in nanosleep.
func (t *Thread) Sleep(d time.Duration) *Thread {
	return t.Wait(d, Wait{Syscall: "nanosleep", Flags: record.EndedByTimer})
}

// Transfer describes a send or a receive.
type Transfer struct {
	Socket                record.Object
	Bytes                 int32
	Send, Request, Nagled bool
	// Unread is how long received bytes had lain in the socket.
	Unread time.Duration
	// Turnaround is how long the slow exchange took that the call ends.
	Turnaround time.Duration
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
	flags := flag(x.Send, layout.TransferSend) | flag(x.Request, layout.TransferRequest) | flag(ids != nil, layout.TransferTrace) |
		flag(x.Nagled, layout.TransferNagled)
	return t.write(record.TypeTransfer, 0, flags, x.Unread, fields{
		layout.AtTransferObject: x.Socket, layout.AtTransferResult: x.Bytes, layout.AtTransferTurnaroundUs: uint32(x.Turnaround.Microseconds()), layout.AtTransferTraceID: ids,
	})
}

// Block writes a block request that took d, and completes now.
func (t *Thread) Block(d time.Duration, device string, bytes uint32) *Thread {
	return t.write(record.TypeBlock, 0, 0, d, fields{layout.AtBlockBytes: bytes, layout.AtBlockDevice: chars(device, layout.SizeofBlockDevice)})
}

// OthersBlock writes such a request of a task that is no target.
func (t *Thread) OthersBlock(d time.Duration, device string, bytes uint32, owner Party, carried bool) *Thread {
	return t.builder.Unannounced(0, 0).At(t.Now).
		write(record.TypeBlock, 1, layout.BlockOwned|flag(carried, layout.BlockCarried), d,
			fields{layout.AtBlockBytes: bytes, layout.AtBlockDevice: chars(device, layout.SizeofBlockDevice), layout.AtBlockOwner: owner.encode()})
}

// Stall writes a stall that took amount of the last d.
func (t *Thread) Stall(kind record.StallKind, d, amount time.Duration, cgroup record.Object, device string) *Thread {
	return t.write(record.TypeStall, uint8(kind), 0, d,
		fields{layout.AtStallAmount: amount, layout.AtStallCgroup: cgroup, layout.AtStallDevice: chars(device, layout.SizeofStallDevice)})
}

// Connection writes an event that took d. Every connection has the same listener.
func (t *Thread) Connection(socket record.Object, event record.ConnectionEvent, d time.Duration) *Thread {
	return t.write(record.TypeConnection, uint8(event), 0, d, fields{layout.AtConnectionObject: socket, layout.AtConnectionListener: record.Object(99)})
}

// Answered names the other end of a socket.
func (t *Thread) Answered(socket record.Object, peer Party) *Thread {
	return t.write(record.TypeConnection, uint8(record.Answered), 0, 0, fields{layout.AtConnectionObject: socket, layout.AtConnectionPeer: peer.encode()})
}

// Sighting describes what a goroutine did in the Stretch that ends now.
type Sighting struct {
	Event     record.Event
	Goroutine record.Goroutine
	Stretch   time.Duration
	Park      record.Park
	// Object is a socket, or the kernel time at which a sleep is due.
	Object                      uint64
	Switches                    uint8
	Awaits                      record.Awaits
	Prompt, Owns, Roaming, Late bool
}

// Sighting writes a sighting.
func (t *Thread) Sighting(s Sighting) *Thread {
	flags := flag(s.Prompt, layout.SightingPrompt) | flag(s.Owns, layout.SightingOwns) | flag(s.Roaming, layout.SightingRoaming) | flag(s.Late, layout.SightingLate)
	return t.write(record.TypeGoroutine, uint8(s.Event), flags, s.Stretch, fields{
		layout.AtGoroutineID: s.Goroutine, layout.AtGoroutineObject: s.Object, layout.AtGoroutinePark: s.Park,
		layout.AtGoroutineSwitches: s.Switches, layout.AtGoroutineAwaits: s.Awaits, layout.AtGoroutineReserved: [layout.SizeofGoroutineReserved]byte{},
	})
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
