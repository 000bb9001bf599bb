package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/ptracer/ptracertest"
	"github.com/underspan/underspan/internal/replay/recording"
)

// The engine swaps every socket for a Unix one, so nothing is sent to these addresses.
const db, cache, front, client = "127.0.0.1:5432", "127.0.0.1:6379", "127.0.0.1:8080", "127.0.0.9:40000"

// dialed returns a connection that began at a time, and took 2 ms to make.
func dialed(peer string, at time.Duration, events ...*recording.Event) *recording.Conversation {
	c := streamOf(recording.Dialed, peer, at, append([]*recording.Event{{Time: at + 2*ms, Op: recording.Connected}}, events...)...)
	c.Local, c.Peer = ptracertest.Address(client), ptracertest.Address(peer)
	return c
}

func refusedBy(peer string, at time.Duration) *recording.Conversation {
	c := dialed(peer, at)
	c.Events[0].Errno = int(unix.ECONNREFUSED)
	return c
}

func accepted(at time.Duration, events ...*recording.Event) *recording.Conversation {
	c := streamOf(recording.Accepted, front, at, events...)
	c.Local, c.Peer = ptracertest.Address(front), ptracertest.Address(client)
	return c
}

// pingPong has two requests, whose replies took 30 and 200 ms.
func pingPong() *recording.Recording {
	return recordingOf(dialed(db, 10*ms, sent(20*ms, "ping"), received(50*ms, "pong"), sent(100*ms, "more"), received(300*ms, "last"), received(310*ms, "")))
}

func (g *rig) address(call string, fd int64) string {
	address, length := make([]byte, 128), new(int32(128))
	g.must(call, fd, address, length)
	return ptracer.AddressName(address[:*length])
}

func (g *rig) option(fd int64, level, name int) int32 {
	value := new(int32)
	g.must("getsockopt", fd, level, name, value, new(int32(4)))
	return *value
}

func TestAReplyComesAsLongAfterItsRequestAsItDid(t *testing.T) {
	g := replayOf(t, pingPong(), Plan{})
	fd := g.open(db)
	assert.Equal(t, 2*ms, g.now)
	g.write(fd, "pi") // the program may cut its sends differently
	assert.Equal(t, "pong", g.ask(fd, "ng"))
	assert.Equal(t, 32*ms, g.now)
	assert.Equal(t, "last", g.ask(fd, "more"))
	assert.Empty(t, g.read(fd))
	assert.Equal(t, 242*ms, g.now)
	assert.Equal(t, []Request{
		{Peer: db, Line: "ping", Before: Reply{30 * ms, "pong"}, After: Reply{30 * ms, "pong"}, time: 20 * ms},
		{Peer: db, Line: "more", Before: Reply{200 * ms, "last"}, After: Reply{200 * ms, "last"}, time: 100 * ms},
	}, g.requests())
}

func TestASocketLooksLikeTheOneThatWasAskedFor(t *testing.T) {
	g := replayOf(t, pingPong(), Plan{})
	unconnected := g.must("socket", unix.AF_INET6, unix.SOCK_STREAM, 0)
	assert.Equal(t, "[::]:0", g.address("getsockname", unconnected))
	assert.Equal(t, failure(unix.ENOTCONN), g.call("getpeername", unconnected, make([]byte, 16), new(int32(16))))
	fd := g.open(db)
	assert.Equal(t, client, g.address("getsockname", fd))
	assert.Equal(t, db, g.address("getpeername", fd))
	assert.EqualValues(t, unix.AF_INET, g.option(fd, unix.SOL_SOCKET, unix.SO_DOMAIN))
	g.must("setsockopt", fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, new(int32(15)), 4)
	assert.EqualValues(t, 15, g.option(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE))
	assert.Equal(t, failure(unix.ENOPROTOOPT), g.call("getsockopt", fd, unix.IPPROTO_TCP, unix.TCP_CORK, new(int32), new(int32(4))))
	assert.Equal(t, failure(unix.EISCONN), g.call("connect", fd, ptracertest.Address(db), 16))
	conn := g.sockets[g.main.Task.Link(int(fd))].conn
	g.must("close", fd)
	assert.Equal(t, -1, conn.fd, "the engine closes its end too")
}

func TestADivergenceSaysWhatWasExpected(t *testing.T) {
	for want, program := range map[string]func(*rig){
		`at 2ms, write\(127.0.0.1:5432\) in process \d+: the program sent "pint"; expected "ping" \(they differ from byte 3\)`: func(g *rig) {
			g.write(g.open(db), "pint")
		},
		`the program sent "extra"; expected nothing more`: func(g *rig) {
			fd := g.open(db)
			g.ask(fd, "ping")
			g.ask(fd, "more")
			g.write(fd, "extra")
		},
		`connect\(127.0.0.1:6379\) .*: the recording has 0, and its next is to 127.0.0.1:5432`: func(g *rig) {
			g.connectTo(unix.SOCK_STREAM, cache)
		},
		`a rule left the traffic of 127.0.0.1:5432 out of the recording`: func(g *rig) {
			g.Conversations[0].Omitted = true
			g.connectTo(unix.SOCK_STREAM, db)
		},
		`the program waits for what the recording does not hold: 127.0.0.1:5432 says no more until it is sent "ping"; read\(.*`: func(g *rig) {
			g.call("read", g.open(db), make([]byte, 1), 1)
		},
		`accept\(127.0.0.1:8080\) in process \d+; no more clients come to 127.0.0.1:8080`: func(g *rig) {
			g.call("accept", g.serve(front), nil, nil)
		},
		`its threads wait for each other, or for timers alone`: func(g *rig) { g.sleep(time.Hour) },
	} {
		synctest.Test(t, func(t *testing.T) { // the engine waits in real time before it gives up
			g := replayOf(t, pingPong(), Plan{})
			program(g)
			assert.Regexp(t, want+"$", g.divergence)
		})
	}
}

func TestAPoolMayUseItsConnectionsInAnotherOrder(t *testing.T) {
	g := replayOf(t, recordingOf(
		dialed(db, 0, sent(10*ms, "login"), received(11*ms, "ok 1"), sent(20*ms, "a"), received(21*ms, "A")),
		dialed(db, 0, sent(12*ms, "login"), received(13*ms, "ok 2"), sent(30*ms, "b"), received(31*ms, "B")),
	), Plan{})
	first, second := g.open(db), g.open(db)
	assert.Equal(t, []string{"ok 1", "B", "ok 2", "A"}, []string{g.ask(first, "login"), g.ask(first, "b"), g.ask(second, "login"), g.ask(second, "a")})
}

func TestOnlyHTTPMayMoveToTheStartOfAConnection(t *testing.T) {
	for request, moves := range map[string]bool{"SELECT 1": false, get("/b", ""): true} {
		g := replayOf(t, recordingOf(dialed(db, 0, sent(10*ms, "login"), received(11*ms, "ok"), sent(20*ms, request), received(21*ms, "B"))), Plan{})
		g.open(db)
		assert.Equal(t, moves, g.write(g.open(db), request) != unanswered, request)
	}
}

func TestAConnectThatDoesNotBlockIsPendingUntilItsTime(t *testing.T) {
	g := replayOf(t, recordingOf(dialed(db, 0), refusedBy(cache, 0)), Plan{})
	fd, result := g.connectTo(unix.SOCK_STREAM|unix.SOCK_NONBLOCK, db)
	assert.Equal(t, failure(unix.EINPROGRESS), result)
	assert.Equal(t, failure(unix.EALREADY), g.call("connect", fd, ptracertest.Address(db), 16))
	assert.Equal(t, failure(unix.EAGAIN), g.write(fd, "early"))
	assert.Zero(t, g.poll(fd, unix.POLLOUT, 1))
	assert.EqualValues(t, 1, g.poll(fd, unix.POLLOUT, 1000))
	assert.Equal(t, 2*ms, g.now)
	assert.Zero(t, g.call("connect", fd, ptracertest.Address(db), 16))

	g.Conversations[1].Pending = true
	fd, _ = g.connectTo(unix.SOCK_STREAM|unix.SOCK_NONBLOCK, cache)
	assert.EqualValues(t, 1, g.poll(fd, unix.POLLOUT, 1000))
	assert.EqualValues(t, unix.ECONNREFUSED, g.option(fd, unix.SOL_SOCKET, unix.SO_ERROR))
	assert.Zero(t, g.option(fd, unix.SOL_SOCKET, unix.SO_ERROR))
}

func TestRecordedErrorsComeAgain(t *testing.T) {
	g := replayOf(t, recordingOf(
		refusedBy(cache, 0),
		dialed(db, 0, sent(5*ms, "a"), &recording.Event{Time: 9 * ms, Op: recording.Received, Errno: int(unix.ECONNRESET)}),
		dialed(db, 0, &recording.Event{Time: 5 * ms, Op: recording.Sent, Errno: int(unix.EHOSTUNREACH)}),
	), Plan{})
	_, result := g.connectTo(unix.SOCK_STREAM, cache)
	assert.Equal(t, failure(unix.ECONNREFUSED), result)
	assert.Equal(t, 2*ms, g.now)
	fd := g.open(db)
	g.write(fd, "a")
	assert.Equal(t, failure(unix.ECONNRESET), g.call("read", fd, make([]byte, 1), 1))
	assert.Equal(t, failure(unix.EPIPE), g.call("sendto", fd, "b", 1, unix.MSG_NOSIGNAL))
	assert.Equal(t, failure(unix.EHOSTUNREACH), g.write(g.open(db), "c"))
	_, result = g.connectTo(unix.SOCK_STREAM, t.TempDir()+"/nscd")
	assert.Equal(t, failure(unix.ENOENT), result)
}

func TestASendIsCutShortWhereTheSocketWasFull(t *testing.T) {
	short := sent(10*ms, "abc")
	short.Full = true
	g := replayOf(t, recordingOf(dialed(db, 0, short, sent(50*ms, "def"), received(60*ms, "ok"))), Plan{})
	fd, _ := g.connectTo(unix.SOCK_STREAM|unix.SOCK_NONBLOCK, db)
	g.poll(fd, unix.POLLOUT, -1)
	assert.EqualValues(t, 3, g.write(fd, "abcdef"))
	assert.Equal(t, failure(unix.EAGAIN), g.write(fd, "def"))
	g.poll(fd, unix.POLLOUT, -1)
	assert.Equal(t, 42*ms, g.now)
	assert.EqualValues(t, 3, g.write(fd, "def"))
}

func TestAReplyWaitsForTheShutdownThatItFollowed(t *testing.T) {
	g := replayOf(t, recordingOf(dialed(db, 0, sent(5*ms, "all"), &recording.Event{Time: 6 * ms, Op: recording.Shutdown}, received(9*ms, "sum"))), Plan{})
	fd := g.open(db)
	g.write(fd, "all")
	assert.Zero(t, g.poll(fd, unix.POLLIN, 100))
	g.must("shutdown", fd, unix.SHUT_WR)
	assert.Equal(t, "sum", g.read(fd))
	assert.Equal(t, 105*ms, g.now)
}

func TestASocketsOwnTimeoutRunsInVirtualTime(t *testing.T) {
	g := replayOf(t, pingPong(), Plan{})
	fd := g.open(db)
	g.must("setsockopt", fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Usec: 20_000}, 16)
	g.write(fd, "ping")
	assert.Equal(t, failure(unix.EAGAIN), g.call("read", fd, make([]byte, 4), 4))
	assert.Equal(t, 22*ms, g.now)
	assert.Equal(t, "pong", g.read(fd))
}

func TestRepliesThatCameTogetherAreReportedByOnePoll(t *testing.T) {
	g := replayOf(t, recordingOf(dialed(db, 0, sent(5*ms, "a"), received(15*ms, "A")), dialed(cache, 0, sent(5*ms, "b"), received(15*ms, "B"))), Plan{})
	a, b := g.open(db), g.open(cache)
	g.write(a, "a")
	g.write(b, "b")
	var stateAtFirstReply byte
	g.externalAt(14*ms, 0, func() { stateAtFirstReply = g.main.Task.State() })
	assert.EqualValues(t, 2, g.call("poll", []unix.PollFd{{Fd: int32(a), Events: unix.POLLIN}, {Fd: int32(b), Events: unix.POLLIN}}, 2, 500))
	assert.EqualValues(t, 'R', stateAtFirstReply, "the thread must be out of its poll, or the first reply alone would wake it")
	assert.Equal(t, 14*ms, g.now)
}

func TestClientsComeAsLongAfterListenAsTheyDid(t *testing.T) {
	r := recordingOf(accepted(70*ms, received(75*ms, get("/", "")), sent(90*ms, "HTTP/1.1 200 OK\r\n\r\n")))
	r.Answers = []*recording.Answer{
		{Asker: r.PID, Question: "bind 127.0.0.1:0", Data: ptracertest.Address(front)},
		{Asker: r.PID, Question: "listen " + front, Result: int64(20 * ms), Data: ptracertest.Address(front)},
		{Asker: r.PID, Question: "bind " + db, Result: failure(unix.EADDRINUSE)},
	}
	for response, plan := range map[string]Plan{"HTTP/1.1 200 OK": {}, "HTTP/1.1 503 Busy": {Command: []string{"fixed"}}} {
		g := replayOf(t, r, plan)
		assert.Equal(t, failure(unix.EADDRINUSE), g.call("bind", g.must("socket", unix.AF_INET, unix.SOCK_STREAM, 0), ptracertest.Address(db), 16))
		listener, from := g.serve("127.0.0.1:0"), make([]byte, 16)
		assert.Equal(t, front, g.address("getsockname", listener))
		fd := g.must("accept", listener, from, new(int32(16)))
		assert.Equal(t, 50*ms, g.now)
		assert.Equal(t, client, ptracer.AddressName(from))
		assert.Equal(t, get("/", ""), g.read(fd))
		g.sleep(4 * ms)
		assert.True(t, g.owesAnswers(time.Second))
		g.write(fd, response+"\r\n\r\n")
		g.sleep(ms)
		assert.False(t, g.owesAnswers(time.Second))
		require.Empty(t, g.divergence)
		assert.Equal(t, []Request{{
			Served: true, Peer: front, Line: "GET / HTTP/1.1", time: 75 * ms, Before: Reply{15 * ms, "HTTP/1.1 200 OK"}, After: Reply{4 * ms, response},
		}}, g.requests())
	}
}

func TestAProgramReallyConnectsToItself(t *testing.T) {
	g := replayOf(t, recordingOf(), Plan{})
	listener := g.serve("0.0.0.0:8080")
	out := g.open(front)
	in := g.must("accept", listener, nil, nil)
	g.write(out, "anything")
	assert.Equal(t, "anything", g.read(in))
	assert.Equal(t, front, g.address("getsockname", in))
}

func TestADNSReplyGetsTheNewQuerysID(t *testing.T) {
	const resolver = "127.0.0.53:53"
	address, reply := ptracertest.Address(resolver), received(8*ms, "\x01\x02answer")
	reply.From = address
	c := streamOf(recording.Datagram, resolver, 0, sent(ms, "\x01\x02query"), reply)
	c.Peer = address
	r := recordingOf(c)
	r.Answers = []*recording.Answer{{Asker: r.PID, Question: "connect " + resolver, Data: ptracertest.Address(client)}}
	g := replayOf(t, r, Plan{})
	_, result := g.connectTo(unix.SOCK_DGRAM, db)
	assert.Equal(t, failure(unix.ENETUNREACH), result)
	fd, _ := g.connectTo(unix.SOCK_DGRAM, resolver)
	g.write(fd, "\xab\xcdquery")
	buffer, from := make([]byte, 64), make([]byte, 16)
	assert.Equal(t, "\xab\xcdanswer", string(buffer[:g.must("recvfrom", fd, buffer, 64, 0, from, new(int32(16)))]))
	assert.Equal(t, address, from)
	assert.Equal(t, 7*ms, g.now)
}

func TestUncheckedPeersAndTelemetryTakeAnyBytes(t *testing.T) {
	g := replayOf(t, pingPong(), Plan{Unchecked: []string{"localhost:5432"}})
	fd := g.open(db)
	g.write(fd, "something")
	assert.Equal(t, "pong", g.ask(fd, " else"))
	assert.Equal(t, "last", g.ask(fd, "again"))

	const export = "POST /v1/traces HTTP/1.1\r\n\r\n"
	g = replayOf(t, recordingOf(dialed(db, 0, sent(5*ms, export+"spans"), received(6*ms, "200"))), Plan{})
	assert.Equal(t, "200", g.ask(g.open(db), export+"other spans"))
}
