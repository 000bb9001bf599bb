// Package syscalls is the table of what each syscall means for a wait. It has the numbers of every
// supported architecture, because a gateway may explain timelines from another architecture than
// its own.
package syscalls

import (
	"strconv"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
)

//go:generate go run ./generate

// Class groups the syscalls that block for the same kind of reason.
type Class uint8

// The classes. A comment says what the class's syscalls block on.
const (
	Other      Class = iota
	Descriptor       // the descriptor in the first argument
	Sync             // the first argument's data reaching the disk
	SyncAll          // the disk, with no descriptor
	FileLock
	Futex
	Poll
	Select
	Epoll
	Completions // any of the requests that the thread has submitted
	Sleep
	Child
	Connect
	Accept
	Path   // the file system, for a path
	Memory // the address space
	Signal // nothing: the syscall wakes another thread

	classes int = iota
)

// waitsOn tells the probes what each class waits on, as an enum shape of bpf/state.h. By that they
// record the wait's object, and decide whether the task that ends the wait is its waker. With 0 they
// record no object, and a waker only on other proof. A test fails unless every class is listed.
var waitsOn = map[Class]uint8{
	Other: 0, SyncAll: 0, Completions: 0, Sleep: 0, Path: 0, Memory: 0,

	Descriptor: layout.WaitsOnFD,
	Connect:    layout.WaitsOnFD,
	Sync:       layout.WaitsToSync,
	FileLock:   layout.WaitsOnFileLock,
	Futex:      layout.WaitsOnFutex,
	Poll:       layout.WaitsOnPoll,
	Select:     layout.WaitsOnSelect,
	Epoll:      layout.WaitsOnEpoll,
	Child:      layout.WaitsOnTask,
	Accept:     layout.WaitsToAccept,
	Signal:     layout.SendsSignal,
}

// Buffer says how a syscall of the read and write families passes its bytes.
type Buffer uint8

// The kinds of buffer.
const (
	NoBuffer Buffer = iota
	Flat
	IOVec
	MsgHdr
)

// Info describes one syscall.
type Info struct {
	Name   string
	Class  Class
	Buffer Buffer
	Writes bool
	// Splices is set if the syscall may block on either of two descriptors, one of which is a pipe.
	Splices bool
}

// Shape is what the probes need to know of the syscall, as an enum shape of bpf/state.h.
func (i Info) Shape() uint8 {
	shape := waitsOn[i.Class] | [...]uint8{Flat: layout.BytesFlat, IOVec: layout.BytesIovec, MsgHdr: layout.BytesMsghdr}[i.Buffer]
	if i.Class == Accept || i.Buffer != NoBuffer && !i.Writes {
		shape |= layout.TakesIn
	} else if i.Name == "prctl" {
		shape |= layout.IsPrctl
	}
	return shape
}

var rows = []struct {
	info  Info
	names []string
}{
	{Info{Class: Descriptor, Buffer: Flat}, []string{"read", "pread64", "recvfrom"}},
	{Info{Class: Descriptor, Buffer: IOVec}, []string{"readv", "preadv", "preadv2"}},
	{Info{Class: Descriptor, Buffer: MsgHdr}, []string{"recvmsg", "recvmmsg"}},
	{Info{Class: Descriptor, Buffer: Flat, Writes: true}, []string{"write", "pwrite64", "sendto"}},
	{Info{Class: Descriptor, Buffer: IOVec, Writes: true}, []string{"writev", "pwritev", "pwritev2"}},
	{Info{Class: Descriptor, Buffer: MsgHdr, Writes: true}, []string{"sendmsg", "sendmmsg"}},
	{Info{Class: Descriptor, Writes: true}, []string{"sendfile", "vmsplice", "ftruncate", "fallocate"}},
	{Info{Class: Descriptor}, []string{
		"tee", "copy_file_range", "getdents", "getdents64", "readahead", "fadvise64", "fstat", "lseek",
	}},
	{Info{Class: Descriptor, Splices: true}, []string{"splice"}},
	{Info{Class: Sync}, []string{"fsync", "fdatasync", "sync_file_range", "syncfs"}},
	{Info{Class: SyncAll}, []string{"sync", "msync"}},
	{Info{Class: FileLock}, []string{"flock", "fcntl"}},
	{Info{Class: Futex}, []string{"futex", "futex_wait", "futex_waitv", "semop", "semtimedop"}},
	{Info{Class: Poll}, []string{"poll", "ppoll"}},
	{Info{Class: Select}, []string{"select", "pselect6"}},
	{Info{Class: Epoll}, []string{"epoll_wait", "epoll_pwait", "epoll_pwait2"}},
	{Info{Class: Completions}, []string{"io_uring_enter", "io_getevents", "io_pgetevents"}},
	{Info{Class: Sleep}, []string{"nanosleep", "clock_nanosleep"}},
	{Info{Class: Child}, []string{"wait4", "waitid", "vfork", "clone", "clone3"}},
	{Info{Class: Connect}, []string{"connect"}},
	{Info{Class: Signal}, []string{"kill", "tkill", "tgkill", "pidfd_send_signal", "rt_sigqueueinfo"}},
	{Info{Class: Accept}, []string{"accept", "accept4"}},
	{Info{Class: Path}, []string{
		"open", "openat", "openat2", "creat", "close", "stat", "lstat", "newfstatat", "statx",
		"access", "faccessat", "faccessat2", "rename", "renameat", "renameat2", "unlink", "unlinkat",
		"mkdir", "mkdirat", "rmdir", "link", "linkat", "symlink", "symlinkat", "readlink", "readlinkat",
		"truncate", "chmod", "fchmod", "fchmodat", "utimensat", "statfs", "execve", "execveat",
	}},
	{Info{Class: Memory}, []string{"mmap", "munmap", "mremap", "mprotect", "madvise", "brk", "mlock", "mlock2", "mlockall"}},
}

// Table is the syscalls of one architecture, by number.
type Table []Info

var tables = func() map[string]Table {
	known := map[string]Info{}
	for _, row := range rows {
		for _, name := range row.names {
			known[name] = row.info
		}
	}
	tables := map[string]Table{}
	for arch, list := range names {
		table := make(Table, len(list))
		for nr, name := range list {
			table[nr] = known[name]
			table[nr].Name = name
		}
		tables[arch] = table
	}
	return tables
}()

// For returns the table of a GOARCH, which is empty for an unknown architecture.
func For(arch string) Table { return tables[arch] }

// Class returns the class of a syscall; Other if the table lacks it.
func (t Table) Class(nr record.Syscall) Class { return t.Lookup(nr).Class }

// Lookup returns what is known of a syscall, which may be nothing.
func (t Table) Lookup(nr record.Syscall) Info {
	if nr < 0 || int(nr) >= len(t) {
		return Info{}
	}
	return t[nr]
}

// Name is the syscall's name, or its number where the table lacks it.
func (t Table) Name(nr record.Syscall) string {
	if name := t.Lookup(nr).Name; name != "" {
		return name
	}
	if nr < record.NoSyscall {
		return "syscall_32bit"
	}
	return "syscall_" + strconv.Itoa(int(nr))
}
