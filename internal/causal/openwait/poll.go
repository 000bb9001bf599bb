package openwait

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// maxPolled bounds the descriptors that are examined for one wait.
const maxPolled = 4096

// poll examines a wait in poll, select or epoll, and returns the most serious finding among its
// descriptors. why is the cause that the wait's record alone gives.
func (e *examiner) poll(w *Wait, why cause.Cause) Finding {
	t, class := w.Thread, e.Timeline.Syscalls.Class(w.Record.Syscall())
	polled, ok := e.polled(w, class)
	switch {
	case !ok:
		return Finding{Cause: why, Rank: Unsure, Note: "its descriptors could not be read"}
	case len(polled) == 0:
		return Finding{Cause: cause.Sleep, Rank: Idle}
	case len(polled) > maxPolled:
		polled = polled[:maxPolled]
		e.note(Problem{fmt.Sprintf("only %d of a poll's descriptors are looked into", maxPolled), "trace its requests"})
	}
	best := Finding{Cause: why, Rank: Idle}
	for _, p := range polled {
		f := e.onDescriptor(t, p, len(polled) == 1, class == syscalls.Epoll)
		if len(polled) == 1 {
			return f
		}
		if best.Cause == cause.Unknown && f.Cause == cause.NetPeer {
			best.Cause = f.Cause
		}
		if f.Rank < best.Rank || f.Rank == best.Rank && f.Rank < Idle && f.Age > best.Age {
			best, best.sole = f, false
		}
	}
	return best
}

func (e *examiner) onDescriptor(t *Thread, p proc.Polled, alone, inLoop bool) Finding {
	target := e.target(t.TID, p.FD)
	if number, ok := strings.CutPrefix(target, "socket:["); ok {
		inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64)
		if alone {
			return e.socket(t, inode, p.Output)
		}
		return e.loopSocket(t, inode, p.Output)
	}
	switch {
	case strings.HasPrefix(target, "pipe:["):
		// An event loop always listens to its standard input and to its own pipes, so a read there
		// is no sign of a problem.
		if f := e.pipe(t, p.FD, p.Output); alone || p.Output || !inLoop && f.Role != "" {
			return f
		}
	case !strings.HasPrefix(target, "/") && strings.Contains(target, "pidfd"):
		return e.pidfd(t, p.FD)
	}
	return Finding{Rank: Idle}
}

// loopSocket examines one of an event loop's many sockets. Most are idle, so a socket counts only
// if it is connecting, cannot send, or is a client that has sent more recently than it received.
func (e *examiner) loopSocket(t *Thread, inode uint64, output bool) Finding {
	n := e.network(t.PID)
	s := n.byInode[inode]
	switch {
	case s == nil:
	case s.Connecting || s.Unsent > 0 || output:
		return e.socket(t, inode, true)
	case s.Protocol == proc.TCP && s.Established && n.isClient(s) && s.Sent > 0 && s.SinceSent <= s.SinceReceived:
		f := e.socket(t, inode, false)
		f.Age = s.SinceSent
		if s.SinceSent == s.SinceReceived && s.Received > 0 {
			f.Rank, f.Next, f.Note = Unsure, nil, "it may be idle: it last sent and received within one tick"
		}
		return f
	}
	return Finding{Cause: cause.NetPeer, Rank: Idle}
}

// polled lists the descriptors that a wait is for. The sets of poll and select can be read from the
// process's memory, since the kernel changes them only when the call returns.
func (e *examiner) polled(w *Wait, class syscalls.Class) (polled []proc.Polled, ok bool) {
	r, tid := w.Record, w.Thread.TID
	if class != syscalls.Epoll && r.FD() >= 0 {
		return []proc.Polled{{FD: r.FD(), Output: r.Is(record.Output)}}, true
	}
	args, ok := e.args(w)
	if !ok {
		return nil, false
	}
	switch class {
	case syscalls.Epoll:
		file, ok := e.file(tid, int32(args[0]))
		return file.Polled, ok
	case syscalls.Poll:
		const size = 8 // of a struct pollfd
		list, ok := e.memory(tid, args[0], size*int(min(uint32(args[1]), maxPolled+1)))
		for ; ok && len(list) > 0; list = list[size:] {
			if fd := int32(native.Uint32(list)); fd >= 0 {
				polled = append(polled, proc.NewPolled(fd, uint32(native.Uint16(list[4:]))))
			}
		}
		return polled, ok
	default:
		return e.selected(tid, int32(min(uint32(args[0]), 1<<16)), args[1], args[2])
	}
}

func (e *examiner) selected(tid record.TID, count int32, reads, writes uint64) (polled []proc.Polled, ok bool) {
	var sets [2][]byte
	for i, address := range []uint64{reads, writes} {
		if address == 0 {
			sets[i] = make([]byte, (count+7)/8)
		} else if sets[i], ok = e.memory(tid, address, int(count+7)/8); !ok {
			return nil, false
		}
	}
	for fd := range count {
		in, out := sets[0][fd/8]>>(fd%8)&1, sets[1][fd/8]>>(fd%8)&1
		if cmp.Or(in, out) != 0 {
			polled = append(polled, proc.Polled{FD: fd, Output: in == 0})
		}
	}
	return polled, true
}
