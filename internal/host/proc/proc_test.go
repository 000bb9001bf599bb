package proc

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

const (
	sampleCall   = "202 0x55d0 0x80 0x2 0x0 0x0 0x0 0x7ffd 0x7f10\n"
	sampleStatus = "Name:\ta\\nTgid:\\\\b\nState:\tt (tracing stop)\nTgid:\t40\nPid:\t41\nPPid:\t7\nTracerPid:\t9\nNSpid:\t41\t2\n"
	sampleLocks  = `1: FLOCK  ADVISORY  WRITE 10 fe:00:131 0 EOF
1: -> FLOCK  ADVISORY  WRITE 11 fe:00:131 0 EOF
1:  -> FLOCK  ADVISORY  READ 12 fe:00:131 0 EOF
2: POSIX  ADVISORY  READ 13 00:1a:5 4 8
3: OFDLCK ADVISORY  WRITE -1 00:1a:6 0 EOF
3: -> POSIX  ADVISORY  WRITE 14 00:1a:6 0 9
4: -> POSIX  ADVISORY  WRITE 15 00:1a:7 0 9
`
	sampleEpoll = "pos:\t0\nflags:\t02000002\nino:\t15\ntfd:        5 events:       19 data: 5  pos:0 ino:a sdev:8\ntfd:        6 events: 8000001c data: 6\n"
)

func TestParseCall(t *testing.T) {
	call, err := parseCall(sampleCall)
	require.NoError(t, err)
	assert.Equal(t, Call{202, [6]uint64{0x55d0, 0x80, 2}}, call)
	for _, text := range []string{"running\n", "-1 0x7ffd 0x7f10\n"} {
		_, err = parseCall(text)
		assert.ErrorIs(t, err, ErrNoCall)
	}
}

func TestParseStatus(t *testing.T) {
	status, err := parseStatus(sampleStatus)
	require.NoError(t, err)
	assert.Equal(t, Status{Name: "a\nTgid:\\b", PID: 40, Parent: 7, Tracer: 9, State: 't', IDs: []uint32{41, 2}}, status)
}

func TestARequestConflictsWithTheLockOfItsNumber(t *testing.T) {
	var pairs [][2]record.PID
	for _, c := range parseConflicts(sampleLocks) {
		pairs = append(pairs, [2]record.PID{c.Wanted.PID, c.Held.PID})
	}
	assert.Equal(t, [][2]record.PID{{11, 10}, {12, 10}, {14, 0}}, pairs)
}

func TestParseAnEpoll(t *testing.T) {
	assert.Equal(t, File{Inode: 15, Reads: true, Writes: true, Polled: []Polled{{5, false}, {6, true}}}, parseFile(sampleEpoll))
}

func TestOurOwnDescriptorShowsItsLock(t *testing.T) {
	self, name := record.TID(os.Getpid()), filepath.Join(t.TempDir(), "lock")
	opened, err := os.OpenFile(name, os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer opened.Close()
	fd := int32(opened.Fd())
	require.NoError(t, unix.Flock(int(fd), unix.LOCK_EX))

	fds, err := Node{}.Descriptors(self, 1000)
	require.NoError(t, err)
	assert.Contains(t, fds, fd)
	target, err := Node{}.Target(self, fd)
	require.NoError(t, err)
	assert.Equal(t, name, target)
	file, err := Node{}.File(self, fd)
	require.NoError(t, err)
	assert.True(t, file.Writes && !file.Reads)
	require.Len(t, file.Locks, 1)
	assert.Equal(t, Lock{"FLOCK", record.PID(self), file.Locks[0].Device, file.Inode, [2]string{"0", "EOF"}}, file.Locks[0])
}

func TestSocketsShowAConnectionThatIsNotAccepted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	_, err = client.Write([]byte("ask"))
	require.NoError(t, err)

	sockets, err := Node{}.Sockets(record.TID(os.Getpid()))
	require.NoError(t, err)
	find := func(local, remote net.Addr) Socket {
		i := slices.IndexFunc(sockets, func(s Socket) bool { return s.Local.String() == local.String() && s.Remote.String() == remote.String() })
		require.GreaterOrEqual(t, i, 0)
		return sockets[i]
	}
	ours := find(client.LocalAddr(), client.RemoteAddr())
	assert.True(t, ours.Established)
	assert.EqualValues(t, 3, ours.Sent)
	assert.NotZero(t, ours.Inode)
	assert.Zero(t, find(client.RemoteAddr(), client.LocalAddr()).Inode)
}

func FuzzCall(f *testing.F) {
	f.Add(sampleCall)
	f.Fuzz(func(t *testing.T, text string) {
		call, _ := parseCall(text)
		assert.GreaterOrEqual(t, call.Syscall, record.Syscall(0))
	})
}

func FuzzStatus(f *testing.F) {
	f.Add(sampleStatus)
	f.Fuzz(func(t *testing.T, text string) {
		if status, err := parseStatus(text); err == nil {
			assert.NotEmpty(t, status.IDs)
		}
	})
}

func FuzzConflicts(f *testing.F) {
	f.Add(sampleLocks)
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range parseConflicts(text) {
			assert.NotEmpty(t, c.Held.Kind)
		}
	})
}

func FuzzFile(f *testing.F) {
	f.Add(sampleEpoll + "lock:\t" + sampleLocks)
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range parseFile(text).Polled {
			assert.GreaterOrEqual(t, p.FD, int32(0))
		}
	})
}

func FuzzSocket(f *testing.F) {
	f.Add(slices.Concat(make([]byte, inetMessageSize), []byte{212, 0, inetInfo, 0}, make([]byte, 208)))
	f.Add(append(make([]byte, unixMessageSize), 6, 0, unixName, 0, 0, 'a', 0, 0, 8, 0, unixIcons, 0, 1, 0, 0, 0))
	f.Fuzz(func(t *testing.T, message []byte) {
		if s, ok := parseSocket(TCP, message); ok {
			assert.True(t, s.Local.IsValid())
		}
		s, _ := parseSocket(Unix, message)
		assert.LessOrEqual(t, 4*len(s.Pending), len(message))
	})
}
