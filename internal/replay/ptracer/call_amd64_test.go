package ptracer_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
)

// enter returns a simulated thread that has stopped at a call.
func enter(t *testing.T, name string, args ...any) (*ptracertest.Thread, *ptracer.Call) {
	th := ptracertest.New(t)
	th.Start(name, args...)
	th.Next()
	return th, &th.Task.Call
}

func callOf(t *testing.T, name string, args ...any) *ptracer.Call {
	_, c := enter(t, name, args...)
	return c
}

func TestAReplacedCallKeepsTheProgramsRegisters(t *testing.T) {
	th, c := enter(t, "nanosleep", 1, 2, 3)
	th.Task.Replace("getpgid", 0)
	th.Task.Follow()
	require.Equal(t, ptracer.Returned, th.Next().Cause)
	assert.EqualValues(t, unix.Getpgrp(), th.Task.Result())
	first := *c
	th.Task.Repeat()
	th.Task.Resume()
	require.Equal(t, ptracer.Entered, th.Next().Cause)
	assert.True(t, first.Same(c))
	th.Task.Answer(ptracer.Failure(unix.EINTR))
	th.Next()
	assert.Equal(t, [6]uint64{1, 2, 3}, th.Args())
	assert.True(t, th.Done() && ptracer.Interrupted(th.Result()))

	th.Start("restart_syscall")
	th.Next()
	assert.True(t, c.Resumed && c.Name == "nanosleep")
}

func TestPathsResolveAgainstTheirDirectories(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Chdir(dir)
	root, err := os.Open("/")
	require.NoError(t, err)
	defer root.Close()
	long := "/" + strings.Repeat("long/", 700)
	for _, want := range []struct {
		call   *ptracer.Call
		target string
		named  bool
	}{
		{callOf(t, "open", "/a/../b"), "/a/../b", true},
		{callOf(t, "open", long), long, true},
		{callOf(t, "open", "a"), dir + "/a", true},
		{callOf(t, "openat", unix.AT_FDCWD, "a"), dir + "/a", true},
		{callOf(t, "openat", root.Fd(), "etc"), "/etc", true},
		{callOf(t, "symlinkat", "old", root.Fd(), "new"), "/new", true},
		{callOf(t, "newfstatat", root.Fd(), ""), "/", false},
		{callOf(t, "read", 1<<20), "", false},
		{callOf(t, "open", 8), "", false},
	} {
		target, named := want.call.Target()
		assert.Equal(t, []any{want.target, want.named}, []any{target, named})
	}
	assert.Equal(t, "/b", callOf(t, "renameat", unix.AT_FDCWD, "a", root.Fd(), "b").Target2())
	task := ptracertest.New(t).Task
	assert.Equal(t, "/", task.Descriptors()[int(root.Fd())])
	assert.True(t, task.Holds("/") && !task.Holds(dir))
	assert.True(t, (&ptracer.Tracer{Tasks: map[int]*ptracer.Task{task.ID: task}}).OpenLinks()["/"])
}

func TestMemoryEndsWhereItIsUnmapped(t *testing.T) {
	pages, err := unix.Mmap(-1, 0, 8192, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(pages)) }()
	require.NoError(t, unix.Mprotect(pages[4096:], unix.PROT_NONE))
	task, end := ptracertest.New(t).Task, uint64(uintptr(unsafe.Pointer(&pages[0])))+4096
	assert.True(t, task.Write(end-8, []byte("/a/path\x00")))
	assert.Equal(t, "/a/path", task.Text(end-8))
	assert.Equal(t, "/a/path\x00", string(task.Read(end-8, 100)))
	assert.False(t, task.SetWords(end-8, 7, 7))
	assert.Equal(t, []uint64{7, 0}, task.Words(end-8, 2))
	assert.Zero(t, task.Int(end-2))
}

// Whatever the buffers, Scatter fills them in order and Gather reads the same bytes back.
func TestBuffersHoldOneRunOfBytes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var buffers [][]byte
		vector := []unix.Iovec{{}}
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 5), 1, 5).Draw(r, "sizes") {
			buffer := make([]byte, size)
			buffers, vector = append(buffers, buffer), append(vector, unix.Iovec{Base: &buffer[0], Len: uint64(size)})
		}
		data := rapid.SliceOfN(rapid.ByteMin(1), 0, 30).Draw(r, "data")
		c := callOf(t, "readv", 0, vector, len(vector))
		if rapid.Bool().Draw(r, "as a message") {
			c = callOf(t, "recvmsg", 0, &unix.Msghdr{Iov: &vector[0], Iovlen: uint64(len(vector))})
		}
		c.Scatter(data)
		joined := bytes.Join(buffers, nil)
		fitted := string(data[:min(len(data), len(joined))])
		require.Equal(r, len(joined), c.Room())
		require.Equal(r, fitted, string(bytes.TrimRight(joined, "\x00")))
		require.Equal(r, fitted, string(c.Gather(0, len(data))))
	})
}

func TestEachMessageOfSendmmsgHasItsOwnBytes(t *testing.T) {
	var messages [2]struct {
		unix.Msghdr
		sent uint32
	}
	to := ptracertest.Address("127.0.0.1:53")
	for i, text := range []string{"first", "second"} {
		messages[i].Msghdr = unix.Msghdr{Name: &to[0], Namelen: 16, Iov: &unix.Iovec{Base: &[]byte(text)[0], Len: uint64(len(text))}, Iovlen: 1}
	}
	c := callOf(t, "sendmmsg", 0, &messages, 2)
	assert.Equal(t, "second", string(c.Gather(1, 100)))
	assert.Equal(t, to, c.Destination())
	c.SetSent(1, 6)
	assert.Equal(t, []uint32{0, 6}, []uint32{messages[0].sent, messages[1].sent})
}

func TestAnAddressIsCutToItsBufferAsTheKernelCutsIt(t *testing.T) {
	buffer, length := []byte("........"), new(int32(3))
	c := callOf(t, "getsockname", 0, buffer, length)
	assert.Equal(t, 3, c.AddressRoom())
	c.SetOutput([]byte("address"))
	assert.Equal(t, []any{"add.....", int32(7), "add"}, []any{string(buffer), *length, string(c.Source(3))}, "an address has its whole length")
	*length = 2
	c = callOf(t, "getsockopt", 0, 0, 0, buffer, length)
	c.SetOutput([]byte("option"))
	assert.Equal(t, []any{"opd.....", "op"}, []any{string(buffer), string(c.Output(0))}, "an option has the length that fitted")
}

func TestPassedDescriptorsAreNoticed(t *testing.T) {
	for want, control := range map[bool][]byte{true: unix.UnixRights(5), false: unix.UnixCredentials(&unix.Ucred{})} {
		assert.Equal(t, want, callOf(t, "recvmsg", 0, &unix.Msghdr{Control: &control[0], Controllen: uint64(len(control))}).PassedDescriptors())
	}
}

func TestAFilesPlaceIsItsArgumentOrElseItsOffset(t *testing.T) {
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer file.Close()
	_, _ = file.WriteString("0123456789")
	_, _ = file.Seek(2, 0)
	assert.EqualValues(t, 7, callOf(t, "pread64", file.Fd(), nil, 0, 7).Position())
	assert.EqualValues(t, 2, callOf(t, "preadv2", file.Fd(), nil, 0, -1).Position())
	for want, offset := range map[string]any{"3456": nil, "789": new(int64(6))} {
		c := callOf(t, "sendfile", 0, file.Fd(), offset)
		c.SkipFileBytes(1)
		assert.Equal(t, want, string(c.FileBytes(0, 4)))
	}
	assert.True(t, callOf(t, "recvfrom", file.Fd()).Blocks())
	assert.False(t, callOf(t, "recvfrom", file.Fd(), nil, 0, unix.MSG_DONTWAIT).Blocks())
}

func TestTimeoutsAreReadInEachUnit(t *testing.T) {
	const none = time.Duration(-1)
	for c, want := range map[*ptracer.Call]time.Duration{
		callOf(t, "poll", nil, 0, 250):                                        250 * time.Millisecond,
		callOf(t, "poll", nil, 0, -1):                                         none,
		callOf(t, "select", 0, nil, nil, nil, &unix.Timeval{Sec: 1, Usec: 5}): time.Second + 5*time.Microsecond,
		callOf(t, "ppoll", nil, 0, &unix.Timespec{Sec: 1, Nsec: 5}):           time.Second + 5,
		callOf(t, "ppoll", nil, 0, nil):                                       none,
		callOf(t, "nanosleep", &unix.Timespec{Sec: -1}):                       none,
		callOf(t, "nanosleep", &unix.Timespec{Sec: 1 << 62}):                  2 * ptracer.Forever,
	} {
		got, timed := c.TimeoutValue()
		if !timed {
			got = none
		}
		assert.Equal(t, want, got, c.Name)
	}
}

func TestEachClockCallIsAnsweredInItsOwnForm(t *testing.T) {
	answer := func(name string, args ...any) int64 {
		th, c := enter(t, name, args...)
		c.AnswerClock(5_000_007_009)
		return th.Result()
	}
	ts, tv, seconds := new(unix.Timespec), new(unix.Timeval), new(int64)
	assert.Equal(t, []int64{0, 0, 5, ptracer.Failure(unix.EFAULT)},
		[]int64{answer("clock_gettime", 0, ts), answer("gettimeofday", tv), answer("time", seconds), answer("clock_gettime", 0, nil)})
	assert.Equal(t, []any{unix.Timespec{Sec: 5, Nsec: 7009}, unix.Timeval{Sec: 5, Usec: 7}, int64(5)}, []any{*ts, *tv, *seconds})
}

// Recordings hold these questions and keys, so they must never change.
func TestQuestionsAndKeysAreThoseOfFormatOne(t *testing.T) {
	assert.Equal(t, "getsockopt 6 1 db:1", callOf(t, "getsockopt", 9, unix.IPPROTO_TCP, unix.TCP_NODELAY).Question("db:1"))
	assert.Equal(t, "ioctl 35091 eth0", callOf(t, "ioctl", 9, unix.SIOCGIFFLAGS, "eth0").Question("socket:[7]"))
	assert.Equal(t, "ioctl 35088 2", callOf(t, "ioctl", 9, unix.SIOCGIFNAME, &[10]int32{4: 2}).Question("socket:[7]"))
	for _, c := range []struct {
		call          *ptracer.Call
		resource      string
		outside       bool
		key           uint32
		deterministic bool
	}{
		{callOf(t, "openat"), "/etc//hosts", false, 0x8ed83e1b, true},
		{callOf(t, "openat"), "/proc/stat", false, 0x4d58998d, false},
		{callOf(t, "write"), "stdout", true, 0x3c7d8551, true},
		{callOf(t, "write"), "pipe:[123]", false, 0x937bbac3, false},
		{callOf(t, "connect", 9, ptracertest.Address("127.0.0.1:80"), 16), "", false, 0xdc539699, true},
		{callOf(t, "futex", nil, ptracer.FutexWait, 0, 8), "", false, ptracer.LockKey, false},
		{callOf(t, "futex", nil, ptracer.FutexWait), "", false, 0, false},
		{callOf(t, "close"), "/etc/hosts", false, 0, false},
	} {
		key, deterministic := c.call.Step(c.resource, c.outside)
		assert.Equal(t, []any{c.key, c.deterministic}, []any{key, deterministic}, "%s %s", c.call.Name, c.resource)
	}
}

func TestOutputHasTheSizeThatTheKernelWrote(t *testing.T) {
	buffer := make([]byte, 400)
	assert.Len(t, callOf(t, "uname", buffer).Output(0), 390)
	assert.Len(t, callOf(t, "readlink", "/a", buffer, 400).Output(7), 7)
	assert.Len(t, callOf(t, "ioctl", 1, unix.TIOCGWINSZ, buffer).Output(0), 8)
	assert.Nil(t, callOf(t, "uname", buffer).Output(ptracer.Failure(unix.EFAULT)))
	assert.True(t, callOf(t, "ioctl", 1, unix.TCGETS).AsksOfTerminal())
	assert.False(t, callOf(t, "ioctl", 1, unix.TIOCINQ).AsksOfTerminal())
}

func TestFlagsAreFoundInEachFormOfACall(t *testing.T) {
	assert.Equal(t, []int{unix.O_RDWR, unix.O_PATH, unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC}, []int{
		callOf(t, "openat", 0, "a", unix.O_RDWR).OpenFlags(), callOf(t, "openat2", 0, "a", &unix.OpenHow{Flags: unix.O_PATH}).OpenFlags(), callOf(t, "creat").OpenFlags(),
	})
	for c, want := range map[*ptracer.Call][2]bool{
		callOf(t, "clone", unix.CLONE_THREAD): {true, false}, callOf(t, "clone3", new(uint64(unix.CLONE_VFORK))): {false, true},
		callOf(t, "vfork"): {false, true}, callOf(t, "fork", unix.CLONE_THREAD): {},
	} {
		assert.Equal(t, want, [2]bool{c.MakesThread(), c.Suspends()}, c.Name)
	}
}

func TestAddressesAreNamedAndReached(t *testing.T) {
	for name, want := range map[string]string{
		"10.0.0.7:80": "10.0.0.7:80", "[::1]:443": "[::1]:443", "[::ffff:10.0.0.7]:80": "10.0.0.7:80", "/run/a.sock": "/run/a.sock", "\x00abstract": "@abstract",
	} {
		assert.Equal(t, want, ptracer.AddressName(ptracertest.Address(name)))
	}
	assert.Equal(t, "netlink", ptracer.AddressName([]byte{unix.AF_NETLINK, 0}))
	assert.Equal(t, "address family 2", ptracer.AddressName([]byte{unix.AF_INET, 0, 0, 80}))
	for pair, want := range map[[2]string]bool{
		{"127.0.0.1:80", "0.0.0.0:80"}: true, {"127.0.0.1:80", "[::]:80"}: true, {"[::1]:80", "0.0.0.0:80"}: false,
		{"127.0.0.1:81", "0.0.0.0:80"}: false, {"10.0.0.7:80", "0.0.0.0:80"}: false, {"127.0.0.2:80", "127.0.0.1:80"}: false,
		{"/run/a", "/run/a"}: true, {"/run/a", "/run/b"}: false,
	} {
		assert.Equal(t, want, ptracer.Reaches(ptracertest.Address(pair[0]), ptracertest.Address(pair[1])), pair)
	}
}
