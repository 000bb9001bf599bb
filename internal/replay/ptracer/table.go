package ptracer

import (
	"runtime"
	"strings"

	"github.com/underspan/underspan/internal/model/syscalls"
)

// Kind says how a syscall is recorded and answered.
type Kind uint8

// The kinds. A syscall that the table lacks is Native: it runs, untrapped.
const (
	Native Kind = iota
	Clock
	Random
	Query  // about the machine or the process: answered from the recording
	Stat   // about a file: answered from the recording in an unchanged run
	List   // a directory's entries: answered as Stat is
	Open   // saves the file
	Exec   // saves the program
	Lookup // saves what its path leads to
	Change // saves what its path leads to, and makes the path the program's own
	Read
	Write
	Sendfile
	Seek
	Ioctl
	Map
	Close
	Socket
	Bind
	Listen
	Connect
	Accept
	SockName
	PeerName
	GetOption
	SetOption
	Shutdown
	Poll
	Select
	Epoll
	EpollControl
	Sleep
	Wait  // waits for another task of the program, or a signal
	Futex // waits for another thread
	Yield
	Timer
	Clone
	Exit
	Kill
	Refused      // fails with ENOSYS, in both runs; programs have another way
	Unreplayable // is named when recording, and ends a replay
)

// Arg is the position of an argument, from 1. Zero means that there is none.
type Arg uint8

// Unit is how a call gives its timeout.
type Unit uint8

// The units.
const (
	Timespec Unit = iota
	Timeval
	Millis
)

// Layout is how a call passes its bytes.
type Layout uint8

// The layouts.
const (
	Flat Layout = iota
	Vector
	Message
	Messages
)

// Row describes one syscall.
type Row struct {
	Name string
	// Family is the plainest name of the calls that do the same.
	Family string
	Kind   Kind
	// FD is the descriptor, or the directory that Path starts from.
	FD, Path   Arg
	FD2, Path2 Arg
	Flags      Arg
	// NoFollow is set if the call acts on a symbolic link itself.
	NoFollow bool
	// Out is filled with Size bytes or, if that is zero, as many as the result says.
	Out  Arg
	Size int
	// Asks lists the arguments that are part of a question.
	Asks    []Arg
	Layout  Layout
	Address Arg
	Offset  Arg
	Timeout Arg
	Unit    Unit
	// Why says what an unreplayable or refused call is for.
	Why string
}

// rows describes the syscalls. A key is NAME, or FAMILY/NAMES for calls that share a row. With no
// FAMILY, each call is a family of its own.
var rows = map[string]Row{
	"clock_gettime": {Kind: Clock, Out: 2, Size: 16, Asks: []Arg{1}},
	"gettimeofday":  {Kind: Clock, Out: 1, Size: 16},
	"time":          {Kind: Clock, Out: 1, Size: 8},
	"getrandom":     {Kind: Random, Out: 1},

	"uname":             {Kind: Query, Out: 1, Size: 390},
	"sysinfo":           {Kind: Query, Out: 1, Size: 112},
	"times":             {Kind: Query, Out: 1, Size: 32},
	"getrusage":         {Kind: Query, Out: 2, Size: 144, Asks: []Arg{1}},
	"getcpu":            {Kind: Query, Out: 1, Size: 4},
	"sched_getaffinity": {Kind: Query, Out: 3, Asks: []Arg{2}},
	"getrlimit":         {Kind: Query, Out: 2, Size: 16, Asks: []Arg{1}},
	"prlimit64":         {Kind: Query, Out: 4, Size: 16, Asks: []Arg{1, 2}},
	"getppid":           {Kind: Query},
	"getpgrp":           {Kind: Query},
	"getpgid":           {Kind: Query, Asks: []Arg{1}},
	"getsid":            {Kind: Query, Asks: []Arg{1}},
	"getpriority":       {Kind: Query, Asks: []Arg{1, 2}},

	"stat":            {Kind: Stat, Path: 1, Out: 2, Size: 144},
	"stat/lstat":      {Kind: Stat, Path: 1, Out: 2, Size: 144, NoFollow: true},
	"stat/fstat":      {Kind: Stat, FD: 1, Out: 2, Size: 144},
	"stat/newfstatat": {Kind: Stat, FD: 1, Path: 2, Out: 3, Size: 144, Flags: 4, Asks: []Arg{4}},
	"stat/statx":      {Kind: Stat, FD: 1, Path: 2, Out: 5, Size: 256, Flags: 3, Asks: []Arg{3}},
	"statfs":          {Kind: Stat, Path: 1, Out: 2, Size: 120},
	"statfs/fstatfs":  {Kind: Stat, FD: 1, Out: 2, Size: 120},
	"access":          {Kind: Stat, Path: 1, Asks: []Arg{2}},

	"access/faccessat faccessat2": {Kind: Stat, FD: 1, Path: 2, Asks: []Arg{3}},
	"readlink":                    {Kind: Stat, Path: 1, Out: 2, NoFollow: true, Asks: []Arg{3}},
	"readlink/readlinkat":         {Kind: Stat, FD: 1, Path: 2, Out: 3, NoFollow: true, Asks: []Arg{4}},
	"getdents/getdents64":         {Kind: List, FD: 1, Out: 2, Asks: []Arg{3}},

	"open":            {Kind: Open, Path: 1, Flags: 2},
	"open/creat":      {Kind: Open, Path: 1},
	"open/openat":     {Kind: Open, FD: 1, Path: 2, Flags: 3},
	"open/openat2":    {Kind: Open, FD: 1, Path: 2},
	"execve":          {Kind: Exec, Path: 1},
	"execve/execveat": {Kind: Exec, FD: 1, Path: 2},

	"/chdir chmod chown utime utimes getxattr listxattr": {Kind: Lookup, Path: 1},
	"chmod/fchmodat": {Kind: Lookup, FD: 1, Path: 2},
	"chown/fchownat": {Kind: Lookup, FD: 1, Path: 2},
	"utimensat":      {Kind: Change, FD: 1, Path: 2},
	"truncate":       {Kind: Change, Path: 1},

	"/mkdir rmdir unlink mknod": {Kind: Change, Path: 1, NoFollow: true},
	"mkdir/mkdirat":             {Kind: Change, FD: 1, Path: 2, NoFollow: true},
	"unlink/unlinkat":           {Kind: Change, FD: 1, Path: 2, NoFollow: true},
	"mknod/mknodat":             {Kind: Change, FD: 1, Path: 2, NoFollow: true},
	"symlink":                   {Kind: Change, Path: 2, NoFollow: true},
	"symlink/symlinkat":         {Kind: Change, FD: 2, Path: 3, NoFollow: true},
	"/rename link":              {Kind: Change, Path: 1, Path2: 2, NoFollow: true},
	"rename/renameat renameat2": {Kind: Change, FD: 1, Path: 2, FD2: 3, Path2: 4, NoFollow: true},
	"link/linkat":               {Kind: Change, FD: 1, Path: 2, FD2: 3, Path2: 4, NoFollow: true},

	"read":                   {Kind: Read, FD: 1},
	"read/pread64":           {Kind: Read, FD: 1, Offset: 4},
	"read/readv":             {Kind: Read, FD: 1, Layout: Vector},
	"read/preadv preadv2":    {Kind: Read, FD: 1, Layout: Vector, Offset: 4},
	"read/recvfrom":          {Kind: Read, FD: 1, Flags: 4, Address: 5},
	"read/recvmsg":           {Kind: Read, FD: 1, Flags: 3, Layout: Message},
	"write":                  {Kind: Write, FD: 1},
	"write/pwrite64":         {Kind: Write, FD: 1, Offset: 4},
	"write/writev":           {Kind: Write, FD: 1, Layout: Vector},
	"write/pwritev pwritev2": {Kind: Write, FD: 1, Layout: Vector, Offset: 4},
	"write/sendto":           {Kind: Write, FD: 1, Flags: 4, Address: 5},
	"write/sendmsg":          {Kind: Write, FD: 1, Flags: 3, Layout: Message},
	"write/sendmmsg":         {Kind: Write, FD: 1, Flags: 4, Layout: Messages},
	"write/sendfile":         {Kind: Sendfile, FD: 1},
	"lseek":                  {Kind: Seek, FD: 1, Asks: []Arg{2, 3}},
	"ioctl":                  {Kind: Ioctl, FD: 1, Out: 3, Asks: []Arg{2}},
	"mmap":                   {Kind: Map, FD: 5},
	"close":                  {Kind: Close, FD: 1},

	"fsync":           {FD: 1},
	"fsync/fdatasync": {FD: 1},

	"/ftruncate fallocate fcntl fchmod fchown fchdir syncfs sync_file_range dup dup2 dup3": {FD: 1},

	"socket":         {Kind: Socket, Asks: []Arg{1, 2, 3}},
	"bind":           {Kind: Bind, FD: 1, Address: 2},
	"listen":         {Kind: Listen, FD: 1},
	"connect":        {Kind: Connect, FD: 1, Address: 2},
	"accept":         {Kind: Accept, FD: 1, Address: 2},
	"accept/accept4": {Kind: Accept, FD: 1, Address: 2},
	"getsockname":    {Kind: SockName, FD: 1, Address: 2},
	"getpeername":    {Kind: PeerName, FD: 1, Address: 2},
	"getsockopt":     {Kind: GetOption, FD: 1, Address: 4, Asks: []Arg{2, 3}},
	"setsockopt":     {Kind: SetOption, FD: 1},
	"shutdown":       {Kind: Shutdown, FD: 1},

	"poll":                    {Kind: Poll, Timeout: 3, Unit: Millis},
	"poll/ppoll":              {Kind: Poll, Timeout: 3},
	"select":                  {Kind: Select, Timeout: 5, Unit: Timeval},
	"select/pselect6":         {Kind: Select, Timeout: 5},
	"epoll_wait":              {Kind: Epoll, Timeout: 4, Unit: Millis},
	"epoll_wait/epoll_pwait":  {Kind: Epoll, Timeout: 4, Unit: Millis},
	"epoll_wait/epoll_pwait2": {Kind: Epoll, Timeout: 4},
	"epoll_ctl":               {Kind: EpollControl},

	"nanosleep":                 {Kind: Sleep, Timeout: 1, Out: 2},
	"nanosleep/clock_nanosleep": {Kind: Sleep, Timeout: 3, Out: 4, Flags: 2},
	"rt_sigtimedwait":           {Kind: Wait, Timeout: 3},
	"flock":                     {Kind: Wait, FD: 1},
	"futex":                     {Kind: Futex, Timeout: 4},
	"sched_yield":               {Kind: Yield},

	"/wait4 waitid pause rt_sigsuspend": {Kind: Wait},

	"/alarm setitimer getitimer timer_create timer_settime timer_gettime timer_delete": {Kind: Timer},
	"/timerfd_create timerfd_settime timerfd_gettime":                                  {Kind: Timer},

	"/clone clone3 fork vfork": {Kind: Clone},
	"exit_group":               {Kind: Exit},
	"kill":                     {Kind: Kill, Asks: []Arg{1, 2}},

	"/splice tee vmsplice copy_file_range recvmmsg futex_waitv futex_wait": {Kind: Refused},

	"io_uring_setup": {Kind: Refused, Why: "io_uring"},
	"io_setup":       {Kind: Refused, Why: "asynchronous I/O (io_setup)"},

	"/shmat semop semtimedop msgrcv msgsnd": {Kind: Unreplayable, Why: "System V shared memory, semaphores or queues"},
	"mq_open":                               {Kind: Unreplayable, Why: "a POSIX message queue"},
	"/inotify_add_watch fanotify_mark":      {Kind: Unreplayable, Why: "notifications of changes to files"},
	"/ptrace bpf perf_event_open":           {Kind: Unreplayable, Why: "tracing (ptrace, BPF or perf events)"},
	"/mount setns chroot pivot_root":        {Kind: Unreplayable, Why: "mounts or namespaces"},
}

// table has a row for every syscall number, and numbers has the number of every name.
var table, numbers = func() ([]Row, map[string]int) {
	byName := map[string]Row{}
	for key, row := range rows {
		family, names, found := strings.Cut(key, "/")
		if !found {
			names = family
		}
		for name := range strings.FieldsSeq(names) {
			row.Family = family
			byName[name] = row
		}
	}
	known := syscalls.For(runtime.GOARCH)
	table, numbers := make([]Row, len(known)), map[string]int{}
	for nr, info := range known {
		row := byName[info.Name]
		row.Name = info.Name
		if row.Family == "" {
			row.Family = row.Name
		}
		table[nr], numbers[row.Name] = row, nr
	}
	delete(numbers, "")
	return table, numbers
}()

// Known says whether a syscall has this name.
func Known(name string) bool {
	_, ok := numbers[name]
	return ok
}

// Waits says whether the calls of a kind wait for any of several descriptors.
func (k Kind) Waits() bool { return k == Poll || k == Select || k == Epoll }
