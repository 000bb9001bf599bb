package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

func windowOf(t *testing.T, conversations ...*recording.Conversation) *rig {
	r := recordingOf(conversations...)
	r.Window, r.Env = true, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:9999"}
	return replayOf(t, r, Plan{})
}

// midway returns a connection that was open before the window began.
func midway(peer string, events ...*recording.Event) *recording.Conversation {
	c := dialed(peer, 0)
	c.Events, c.Midway = events, true
	return c
}

func TestARequestGetsTheAnswersFromItsOwnTimeOn(t *testing.T) {
	g := windowOf(t,
		midway(cache, sent(100*ms, "count"), received(101*ms, "1"), sent(510*ms, "count"), received(540*ms, "2"), sent(700*ms, "count"), received(701*ms, "3")),
		accepted(500*ms, received(500*ms, get("/", "")), sent(550*ms, "200")),
	)
	g.sleep(3 * time.Second) // a slow start
	out, in := g.open(cache), g.must("accept", g.serve("0.0.0.0:8080"), nil, nil)
	g.read(in)
	assert.Equal(t, 3*time.Second, g.now, "the window begins with its first request")
	assert.Equal(t, "2", g.ask(out, "count"))
	assert.Equal(t, 3030*ms, g.now)
	assert.Equal(t, "3", g.ask(out, "count"))
	assert.Empty(t, g.notes)
	assert.Equal(t, "1", g.ask(out, "count"))
	assert.Equal(t, []string{cache + ` had nothing later for "count", and gave an answer from before the request`}, g.notes)
	g.write(in, "500")
	assert.EqualValues(t, unanswered, g.sleep(time.Minute))
	assert.Empty(t, g.divergence, "the replay ends quietly once every client has its answer")
}

func TestARequestGetsTheAnswerOfItsOwnTrace(t *testing.T) {
	g := windowOf(t, midway(db, sent(10*ms, get("/", traceA)), received(11*ms, "A"), sent(20*ms, get("/", traceB)), received(21*ms, "B")))
	fd := g.open(db)
	assert.Equal(t, "B", g.ask(fd, get("/", traceB)))
	g.write(fd, get("/", traceB))
	assert.Contains(t, g.divergence, "expected nothing more", "it must not take the other trace's")
}

func TestGreetingsAndSetUpsServeEveryConnection(t *testing.T) {
	greeting, setUp := midway(db, received(-time.Hour, "hello")), midway(db, sent(-time.Hour, "login"), received(ms-time.Hour, "ok"))
	greeting.Reusable, greeting.Midway, setUp.Reusable = true, false, true
	g := windowOf(t, greeting, setUp, midway(db, sent(10*ms, "select 1"), received(11*ms, "1")))
	for range 2 {
		fd := g.open(db)
		assert.Equal(t, "hello", g.read(fd))
		assert.Equal(t, "ok", g.ask(fd, "login"))
	}
	g.write(g.open(db), "select 2")
	assert.Contains(t, g.divergence, `the program sent "select 2"; expected "select 1"`, "it names the most alike")
}

func TestAConnectFailsOnlyAtTheMomentThatItDid(t *testing.T) {
	g := windowOf(t, midway(db), refusedBy(db, 800*ms), accepted(0, received(0, "ask"), sent(900*ms, "answer")))
	g.read(g.must("accept", g.serve(front), nil, nil))
	g.open(db)
	g.sleep(750 * ms)
	_, result := g.connectTo(unix.SOCK_STREAM, db)
	assert.Equal(t, failure(unix.ECONNREFUSED), result)
	g.open(db)
	g.sleep(time.Hour)
	assert.Contains(t, g.divergence, "1 clients still wait")
}

func TestWhatAWindowLacks(t *testing.T) {
	for peer, want := range map[string]int64{
		"127.0.0.1:4317": failure(unix.ECONNREFUSED), "127.0.0.1:9999": failure(unix.ECONNREFUSED),
		t.TempDir() + "/nscd/socket": failure(unix.ENOENT), db: unanswered,
	} {
		_, result := windowOf(t).connectTo(unix.SOCK_STREAM, peer)
		assert.Equal(t, want, result, peer)
	}
	g := windowOf(t)
	statsd, _ := g.connectTo(unix.SOCK_DGRAM, "127.0.0.1:8125")
	assert.EqualValues(t, 6, g.write(statsd, "hits:1"))
	assert.Equal(t, []string{"datagrams are not part of a window: those to 127.0.0.1:8125 went nowhere"}, g.notes)
	resolver, _ := g.connectTo(unix.SOCK_DGRAM, "127.0.0.53:53")
	g.write(resolver, "twelve bytesdb.lan")
	assert.Contains(t, g.divergence, `the program looks up "db.lan"`)
}
