package capture

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
	"github.com/underspan/underspan/internal/replay/recording"
)

// outside is a socket on loopback that the test holds, and the capturer knows nothing of.
type outside struct {
	t  *testing.T
	fd int
}

func newOutside(t *testing.T, fd int, err error) outside {
	require.NoError(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return outside{t, fd}
}

// bound returns a socket with a port of its own. Until it listens, it refuses connections.
func bound(t *testing.T, kind int) (o outside, port int) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	o = newOutside(t, fd, err)
	require.NoError(t, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	name, _ := unix.Getsockname(fd)
	return o, name.(*unix.SockaddrInet4).Port
}

func loopback(port int) []byte { return ptracertest.Address(fmt.Sprint("127.0.0.1:", port)) }

// waitFor waits, unseen by the capturer, until the kernel has brought an event to a socket.
func waitFor(t *testing.T, fd int64, events int16) {
	for {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: events}}, 10_000); !errors.Is(err, unix.EINTR) {
			require.Equal(t, 1, n)
			return
		}
	}
}

// say sends some bytes, and returns once they have reached the program's socket.
func (o outside) say(data string, to int64) {
	_, err := unix.Write(o.fd, []byte(data))
	require.NoError(o.t, err)
	waitFor(o.t, to, unix.POLLIN)
}

// dial connects the program to a new server, and returns both ends.
func (g *rig) dial(flags int) (fd int64, peer outside) {
	server, port := bound(g.t, unix.SOCK_STREAM)
	require.NoError(g.t, unix.Listen(server.fd, 1))
	fd = g.must("socket", unix.AF_INET, unix.SOCK_STREAM|flags, 0)
	g.call("connect", fd, loopback(port), 16)
	waitFor(g.t, fd, unix.POLLOUT)
	end, _, err := unix.Accept4(server.fd, unix.SOCK_CLOEXEC)
	return fd, newOutside(g.t, end, err)
}

func (g *rig) listen() (fd int64, port int) {
	fd = g.must("socket", unix.AF_INET, unix.SOCK_STREAM, 0)
	g.must("bind", fd, loopback(0), 16)
	g.must("listen", fd, 4)
	local, _ := g.main.Task.Addresses(int(fd))
	return fd, int(ptracer.Endpoint(local).Port())
}

func TestAConversationIsRecordedWithItsTimes(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		time.Sleep(ms)
		fd, peer := g.dial(0)
		local, remote := g.main.Task.Addresses(int(fd))
		time.Sleep(9 * ms)
		first, second := []byte("pi"), []byte("ng")
		g.must("writev", fd, []unix.Iovec{{Base: &first[0], Len: 2}, {Base: &second[0], Len: 2}}, 2)
		g.start("read", fd, make([]byte, 9), 9)
		time.Sleep(30 * ms)
		peer.say("pong", fd)
		g.result()
		g.must("shutdown", fd, unix.SHUT_WR)
		require.NoError(t, unix.Shutdown(peer.fd, unix.SHUT_WR))
		waitFor(t, fd, unix.POLLIN)
		g.read(fd, 9)
		g.read(fd, 9) // the end is recorded once
		g.must("close", fd)
		assert.Equal(t, []string{`1ms connected ""`, `10ms sent "ping"`, `40ms received "pong"`, `40ms shutdown ""`, `40ms received ""`, `40ms closed ""`}, g.events())
		assert.Equal(t, []*recording.Stream{{
			ID: 4, Time: ms, Role: recording.Dialed, Name: ptracer.AddressName(remote), Process: os.Getpid(), Local: local, Peer: remote,
		}}, all[*recording.Stream](g))
	})
}

func TestBytesHaveTheTimeOfThePollThatReportedThem(t *testing.T) {
	for name, wait := range map[string]func(g *rig, fd int64){
		"poll": func(g *rig, fd int64) { g.must("poll", []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 1, 100) },
		"select": func(g *rig, fd int64) {
			set := new(unix.FdSet)
			set.Set(int(fd))
			g.forced(1, "select", fd+1, set)
		},
		"epoll": func(g *rig, fd int64) {
			set := g.must("epoll_create1", 0)
			g.must("epoll_ctl", set, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: 1234})
			g.must("epoll_wait", set, make([]unix.EpollEvent, 1), 1, 100)
			g.must("close", set)
		},
	} {
		capture(t, Options{}, func(t *testing.T, g *rig) {
			fd, peer := g.dial(unix.SOCK_NONBLOCK)
			time.Sleep(2 * ms)
			assert.EqualValues(t, 4, g.write(fd, "ping"))
			assert.Equal(t, ptracer.Failure(unix.EAGAIN), g.call("read", fd, make([]byte, 9), 9))
			time.Sleep(8 * ms)
			peer.say("pong", fd)
			wait(g, fd)
			time.Sleep(40 * ms)
			assert.Equal(t, "pong", g.read(fd, 9))
			assert.Equal(t, []string{`2ms connected ""`, `2ms sent "ping"`, `10ms received "pong"`}, g.events(), name)
			assert.True(t, all[*recording.Stream](g)[0].Pending)
		})
	}
}

func TestAPollsStepSaysHowLongItWaited(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		time.Sleep(ms)
		g.start("poll", nil, 0, 25)
		time.Sleep(25 * ms)
		g.main.Force(0)
		g.result()
		step := all[*recording.Step](g)[0]
		assert.Equal(t, &recording.Step{Actor: os.Getpid(), Key: step.Key, Time: ms, Took: 25 * ms, Polled: true, TimedOut: true}, step)
	})
}

func TestARefusalIsRecordedHoweverTheProgramLearnsOfIt(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		_, port := bound(t, unix.SOCK_STREAM)
		g.call("connect", g.must("socket", unix.AF_INET, unix.SOCK_STREAM, 0), loopback(port), 16)
		fd := g.must("socket", unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		g.call("connect", fd, loopback(port), 16)
		waitFor(t, fd, unix.POLLOUT)
		time.Sleep(3 * ms)
		g.must("poll", []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 1, 100)
		time.Sleep(3 * ms)
		g.must("getsockopt", fd, unix.SOL_SOCKET, unix.SO_ERROR, new(int32), new(int32(4)))
		assert.Equal(t, []string{`0s connected "" ECONNREFUSED`, `3ms connected "" ECONNREFUSED`}, g.events())
	})
}

func TestPeekedBytesAreRecordedOnce(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		fd, peer := g.dial(0)
		peer.say("abcdef", fd)
		for _, n := range []int{2, 4} {
			g.must("recvfrom", fd, make([]byte, n), n, unix.MSG_PEEK)
		}
		assert.Equal(t, "a", g.read(fd, 1))
		assert.Equal(t, "bcdef", g.read(fd, 9))
		assert.Equal(t, []string{`0s received "ab"`, `0s received "cd"`, `0s received "ef"`}, g.events()[1:])
	})
}

func TestShortAndFailedSends(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		fd, _ := g.dial(0)
		for _, result := range []int64{2, ptracer.Failure(unix.EAGAIN), ptracer.Failure(unix.EINTR), ptracer.Failure(unix.EFAULT), ptracer.Failure(unix.ECONNRESET)} {
			g.forced(result, "write", fd, "abc", 3)
		}
		assert.Equal(t, []string{`0s sent "ab" full`, `0s sent "" full`, `0s sent "" ECONNRESET`}, g.events()[1:])
	})
}

func TestSendfileRecordsTheFilesBytes(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		path := t.TempDir() + "/page"
		require.NoError(t, os.WriteFile(path, []byte("0123456789"), 0o600))
		fd, _ := g.dial(0)
		file := g.must("open", path, unix.O_RDONLY)
		g.must("sendfile", fd, file, new(int64(6)), 3)
		g.must("sendfile", fd, file, nil, 2)
		assert.Equal(t, []string{`0s sent "678"`, `0s sent "01"`}, g.events()[1:])
	})
}

func TestAReplyThatWasNeverReadIsKept(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		fd, peer := g.dial(0)
		g.write(fd, "ping")
		time.Sleep(5 * ms)
		peer.say("pong", fd)
		g.must("poll", []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 1, 0)
		time.Sleep(5 * ms)
		g.forced(0, "exit_group", 0)
		assert.Equal(t, []string{`5ms received "pong" unread`, `10ms closed ""`}, g.events()[2:])
	})
}

func TestAReplyThatComesAfterTheCloseIsKept(t *testing.T) {
	capture(t, Options{Linger: time.Minute}, func(t *testing.T, g *rig) {
		fd, peer := g.dial(0)
		g.write(fd, "ping")
		time.Sleep(5 * ms)
		clear(g.tracer.Tasks) // or the capturer's copy of the socket would pass for the program's
		g.must("close", fd)
		waitFor(t, int64(peer.fd), unix.POLLRDHUP)
		_, err := unix.Write(peer.fd, []byte("late"))
		require.NoError(t, err)
		require.NoError(t, unix.Shutdown(peer.fd, unix.SHUT_WR))
		assert.Equal(t, []string{`5ms closed ""`, `5ms received "late" unread`, `5ms received "" unread`}, g.events()[2:])
	})
}

func TestAClientComesWhenAPollFirstReportedIt(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		time.Sleep(ms)
		listener, port := g.listen()
		client, from := bound(t, unix.SOCK_STREAM)
		require.NoError(t, unix.Connect(client.fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}))
		waitFor(t, listener, unix.POLLIN)
		for range 2 {
			time.Sleep(4 * ms)
			g.must("poll", []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, 1, 0)
		}
		g.must("accept", listener, nil, nil)
		name, pid := ptracer.AddressName(loopback(port)), os.Getpid()
		assert.Equal(t, []*recording.Stream{{ID: 4, Time: 5 * ms, Role: recording.Accepted, Name: name, Process: pid, Local: loopback(port), Peer: loopback(from)}}, all[*recording.Stream](g))
		assert.Equal(t, []*recording.Answer{
			{Asker: pid, Question: "bind 127.0.0.1:0", Data: loopback(port)},
			{Asker: pid, Question: "listen " + name, Result: int64(ms), Data: loopback(port)},
		}, all[*recording.Answer](g))
	})
}

func TestInternalAndOmittedStreamsHaveNoPayload(t *testing.T) {
	server, omitted := bound(t, unix.SOCK_STREAM)
	require.NoError(t, unix.Listen(server.fd, 1))
	capture(t, Options{OmitPorts: []int{omitted}}, func(t *testing.T, g *rig) {
		listener, own := g.listen()
		for _, port := range []int{omitted, own} {
			fd := g.must("socket", unix.AF_INET, unix.SOCK_STREAM, 0)
			g.must("connect", fd, loopback(port), 16)
			g.write(fd, "secret")
		}
		waitFor(t, listener, unix.POLLIN)
		in := g.must("accept", listener, nil, nil)
		waitFor(t, in, unix.POLLIN)
		assert.Equal(t, "secret", g.read(in, 9))
		var flags [][2]bool
		for _, s := range all[*recording.Stream](g) {
			flags = append(flags, [2]bool{s.Omitted, s.Internal})
		}
		assert.Equal(t, [][2]bool{{true, false}, {false, true}, {false, true}}, flags)
		assert.Equal(t, []string{`0s connected ""`}, g.events())
	})
}

func TestADatagramIsRecordedWithItsSource(t *testing.T) {
	capture(t, Options{}, func(t *testing.T, g *rig) {
		server, port := bound(t, unix.SOCK_DGRAM)
		fd := g.must("socket", unix.AF_INET, unix.SOCK_DGRAM, 0)
		g.must("sendto", fd, "query", 5, 0, loopback(port), 16)
		_, from, err := unix.Recvfrom(server.fd, make([]byte, 9), 0)
		require.NoError(t, err)
		require.NoError(t, unix.Sendto(server.fd, []byte("answer"), 0, from))
		waitFor(t, fd, unix.POLLIN)
		for _, flags := range []int{unix.MSG_PEEK, 0} {
			time.Sleep(ms)
			g.must("recvfrom", fd, make([]byte, 9), 9, flags, make([]byte, 16), new(int32(16)))
		}
		assert.Equal(t, []string{`0s sent "query"`, `1ms received "answer"`}, g.events())
		assert.Equal(t, loopback(port), all[*recording.Event](g)[1].From)
		assert.Equal(t, recording.Datagram, all[*recording.Stream](g)[0].Role)
	})
}
