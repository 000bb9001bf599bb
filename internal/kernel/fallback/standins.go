package fallback

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
)

// A standIn is a set of hooks that see what a tracepoint would have.
type standIn struct {
	// variant is the suffix of the program that takes the hooks' arguments. If it is empty, the
	// tracepoint's own program does.
	variant string
	attach  ebpf.AttachType
	hooks   []string
	note    string
}

const atFunction, atSyscall = "_at_function", "_at_syscall"

// sleepingLocks are the kernel functions that a task enters only if it has found a lock taken.
var sleepingLocks = []string{
	"rwsem_down_read_slowpath", "rwsem_down_write_slowpath",
	"__mutex_lock_slowpath", "__mutex_lock_killable_slowpath", "__mutex_lock_interruptible_slowpath",
}

// standIns lists the stand-ins for each tracepoint, the best first. The sockets' functions are
// called through pointers, so no compiler inlines them. A kretprobe would not do: it has only a few
// slots, and the threads that block in a read would hold them all.
var standIns = map[string][]standIn{
	"sock_send_length": {
		{atFunction, ebpf.AttachTraceFExit, []string{"inet_sendmsg", "inet6_sendmsg", "unix_stream_sendmsg", "unix_dgram_sendmsg"}, "by fexit"},
		{atSyscall, ebpf.AttachTraceRawTp, []string{"sys_exit"}, "by sys_exit, which taxes every syscall"},
	},
	"sock_recv_length": {
		{atFunction, ebpf.AttachTraceFExit, []string{"inet_recvmsg", "inet6_recvmsg", "unix_stream_recvmsg", "unix_dgram_recvmsg"}, ""},
		{note: "no round trips of Unix sockets"}, // the program at sys_exit sees both directions
	},
	"sk_data_ready": {
		{"", ebpf.AttachTraceFEntry, []string{"sock_def_readable"}, ""},
		{note: "no full accept queues, unwatched peers or time that bytes lay unread"},
	},
	"contention_begin": {{atFunction, ebpf.AttachTraceFEntry, sleepingLocks, "by fentry"}},
	"contention_end":   {{"", ebpf.AttachTraceFExit, sleepingLocks, ""}},
	// A kernel that is built without file locks has nothing for these to see.
	"posix_lock_inode": {{}},
	"flock_lock_inode": {{}},
}

// substitute replaces each program whose tracepoint is missing with its stand-in's programs, named
// USUAL@HOOK. It then removes the variants that those were copied from.
func (o *Object) substitute(types *btf.Cache) error {
	kernel, err := types.Kernel()
	if err != nil {
		return err
	}
	for name, program := range maps.Clone(o.Programs) {
		if strings.HasSuffix(name, atFunction) || strings.HasSuffix(name, atSyscall) || program.AttachType != ebpf.AttachTraceRawTp {
			continue
		}
		if arguments, exists := tracepoint(kernel, program.AttachTo); !exists {
			o.standIn(name, program, types)
		} else if slices.Contains(queueCameFirst, program.AttachTo) && arguments > 1 {
			// The program would load, and mistake the queue for the request. Make it fail, with
			// this text in the error.
			program.AttachTo += " with the request as its first argument"
		}
	}
	maps.DeleteFunc(o.Programs, func(name string, _ *ebpf.ProgramSpec) bool {
		return strings.HasSuffix(name, atFunction) || strings.HasSuffix(name, atSyscall)
	})
	return nil
}

// queueCameFirst lists the tracepoints whose first argument was the request queue before 5.10.137.
var queueCameFirst = []string{"block_rq_insert", "block_rq_issue", "block_rq_merge"}

func tracepoint(kernel *btf.Spec, name string) (arguments int, exists bool) {
	var handler *btf.Typedef
	if kernel.TypeByName("btf_trace_"+name, &handler) != nil {
		return 0, false
	}
	return TracepointArguments(handler), true
}

// TracepointArguments counts those of a tracepoint, given the kernel's type btf_trace_NAME.
func TracepointArguments(handler btf.Type) int {
	if pointer, ok := btf.As[*btf.Pointer](handler); ok {
		if prototype, ok := pointer.Target.(*btf.FuncProto); ok {
			return len(prototype.Params) - 1 // the first parameter is the handler's private data
		}
	}
	return 0
}

func (o *Object) standIn(name string, usual *ebpf.ProgramSpec, types *btf.Cache) {
	for _, s := range standIns[usual.AttachTo] {
		variant := o.Programs[name+s.variant]
		if variant == nil || s.attach != ebpf.AttachTraceRawTp && len(s.hooks) > 0 && !o.hooksFunctions(types) {
			continue
		}
		delete(o.Programs, name)
		for _, hook := range s.hooks {
			if _, err := os.Stat("/proc/sys/net/ipv6"); err != nil && strings.HasPrefix(hook, "inet6_") && !hasFunction(types, hook) {
				continue // without IPv6, no socket can be of that family
			}
			program := variant.Copy()
			program.AttachType, program.AttachTo = s.attach, hook
			o.Programs[fmt.Sprint(name, "@", hook)] = program
		}
		if s.note != "" {
			o.notes[name] = s.note
		}
		return
	}
}

func hasFunction(types *btf.Cache, name string) bool {
	kernel, err := types.Kernel()
	return err == nil && kernel.TypeByName(name, new(*btf.Func)) == nil
}

// hooksFunctions reports whether fentry works. It must attach a program to find out: a kernel may
// load one and then have no way to call it.
func (o *Object) hooksFunctions(types *btf.Cache) bool {
	if o.fentry == nil {
		o.fentry = new(tryFentry(types) == nil)
	}
	return *o.fentry
}

func tryFentry(types *btf.Cache) error {
	trial, err := ebpf.NewCollectionWithOptions(&ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{"trial": {
		Type: ebpf.Tracing, AttachType: ebpf.AttachTraceFEntry, AttachTo: "inet_listen", License: "Dual BSD/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}}}, ebpf.CollectionOptions{Cache: types})
	if err != nil {
		return err
	}
	defer trial.Close()
	l, err := link.AttachTracing(link.TracingOptions{Program: trial.Programs["trial"]})
	if err != nil {
		return err
	}
	return l.Close()
}
