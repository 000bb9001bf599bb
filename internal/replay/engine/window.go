package engine

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

const (
	// settleTime is how long a replay goes on after the last response, which the service may still
	// be writing.
	settleTime = time.Second
	// sameAttempt is how near in time a recorded connect must be, to be taken for the program's.
	sameAttempt = 100 * time.Millisecond
	dnsPort     = 53
)

// window is the state of a replay of a service that was recorded as it ran. The process is
// fresh, so its connections are not the recorded ones: each request to a peer is looked
// for among all that the peer was sent.
type window struct {
	peers map[string]*peer
	// first and last are when the first request came and the last one ended, as recorded.
	first, last time.Duration
	// opened is the virtual time that corresponds to first, once the service listens. ahead is how
	// far virtual time was past recorded time when the latest request came.
	opened, ahead         time.Duration
	hasClients, listening bool
	// inFlight has the recorded arrival time of each request that has yet to be answered.
	inFlight   map[*peerConn]time.Duration
	answeredAt time.Duration
	over       bool
}

// peer has the turns of a dependency.
type peer struct {
	byTime, reusable []*turn
	byTrace          map[string][]*turn
	greeting         []*recording.Event
}

func newWindow(convs []*conversation, end time.Duration) *window {
	w := &window{peers: map[string]*peer{}, inFlight: map[*peerConn]time.Duration{}, first: end}
	for _, conv := range convs {
		if conv.Role == recording.Accepted {
			w.hasClients, w.first, w.last = true, min(w.first, conv.Time), max(w.last, conv.Events[len(conv.Events)-1].Time)
			continue
		}
		p := cmp.Or(w.peers[conv.Name], &peer{byTrace: map[string][]*turn{}})
		w.peers[conv.Name] = p
		if conv.Reusable && len(conv.opening.replies) > 0 && !conv.Midway {
			p.greeting = conv.opening.replies
		}
		for turn := conv.opening.next; turn != nil; turn = turn.next {
			if conv.Reusable {
				p.reusable = append(p.reusable, turn)
				continue
			}
			p.byTime = append(p.byTime, turn)
			if id := wire.TraceID(turn.sent); id != "" {
				p.byTrace[id] = append(p.byTrace[id], turn)
			}
		}
	}
	for _, p := range w.peers {
		slices.SortStableFunc(p.byTime, func(a, b *turn) int { return cmp.Compare(a.time, b.time) })
	}
	if !w.hasClients {
		w.first, w.last = 0, end
	}
	return w
}

// open returns the recorded time that corresponds to a listener's start. The first listener with
// clients begins the window.
func (w *window) open(now time.Duration) time.Duration {
	if !w.listening {
		w.listening, w.opened, w.ahead = true, now, now-w.first
	}
	return w.first + now - w.opened
}

// listensFor reports whether a client came to a listener's address, on whichever machine.
func listensFor(k *socket, conv *conversation) bool {
	on, to := ptracer.Endpoint(k.local), ptracer.Endpoint(conv.Local)
	return conv.Name == k.name || on.IsValid() && to.IsValid() && on.Port() == to.Port()
}

// floor is the earliest recorded time that the program's calls may belong to: the arrival of the
// oldest request in flight. Virtual time is no guide, since computing is free in it.
func (w *window) floor(now time.Duration) time.Duration {
	if !w.listening {
		return -ptracer.Forever
	} else if len(w.inFlight) == 0 {
		return now - w.ahead - sameAttempt
	}
	return slices.Min(slices.Collect(maps.Values(w.inFlight)))
}

// requestArrived notes that some bytes of a request have come.
func (w *window) requestArrived(conn *peerConn, recorded, now time.Duration) {
	if _, ok := w.inFlight[conn]; !ok {
		w.inFlight[conn] = recorded
	}
	w.ahead = now - recorded
}

// searchWindow returns the recorded turn that answers a request. It prefers a turn of the same
// trace; then the first from the floor on; then the last before the floor; then a reusable one. If
// none fits, it returns the most alike, for the divergence report, or nil.
func (e *engine) searchWindow(conn *peerConn, request []byte) (found *turn) {
	p := e.window.peers[conn.name]
	if p == nil {
		return nil
	}
	ofTrace := p.byTrace[wire.TraceID(request)]
	for _, t := range ofTrace {
		if e.fits(t, 0, request) {
			return t
		}
	}
	floor := e.window.floor(e.now)
	next := sort.Search(len(p.byTime), func(i int) bool { return p.byTime[i].time >= floor })
	for n := range p.byTime {
		t := p.byTime[len(p.byTime)-1-n]
		if next+n < len(p.byTime) {
			t = p.byTime[next+n]
		}
		if !e.fits(t, 0, request) || ofTrace != nil && wire.TraceID(t.sent) != "" { // or the turn is another trace's
			continue
		} else if t.time < floor && e.window.listening && !wire.IsSetUp(t.sent) {
			e.note("%s had nothing later for %s, and gave an answer from before the request", conn.name, excerpt(t.sent, 0))
		}
		return t
	}
	for _, t := range p.reusable {
		if e.fits(t, 0, request) {
			return new(*t)
		}
	}
	longest := 0
	for _, t := range slices.Concat(p.byTime, p.reusable) {
		if n := e.matchLength(t, 0, request); !t.used && n > longest && !e.fits(t, 0, request) {
			found, longest = t, n
		}
	}
	return found
}

// connectInWindow connects as the service did at that moment, or else at once.
func (e *engine) connectInWindow(c *call) {
	name, now := c.socket.name, c.time-e.window.ahead
	convs := e.byPeer[peerKey{recording.Dialed, name}]
	var nearest, reached *conversation
	for _, conv := range convs {
		if conv.Midway || conv.connected != nil && conv.refused() == 0 {
			reached = conv
		}
		if !conv.Midway && !conv.Reusable && (nearest == nil || nearest.claimed && !conv.claimed || conv.claimed == nearest.claimed && (conv.Time-now).Abs() < (nearest.Time-now).Abs()) {
			nearest = conv
		}
	}
	switch {
	case e.isTelemetry(c, convs):
		e.note("the service's telemetry is not replayed: its connections to %s are refused", name)
		c.fail(unix.ECONNREFUSED)
	case len(convs) == 0 && ptracer.Family(c.Destination()) == unix.AF_UNIX && (strings.Contains(name, "nscd") || strings.HasPrefix(name, "/run/systemd/")):
		c.fail(unix.ENOENT) // the C library does without its name caches
	case len(convs) == 0:
		e.diverge(c, "expected no connection to it: the window has none%s", e.expectedPeers())
	default:
		took, outcome := time.Duration(0), &recording.Event{}
		if nearest != nil && (reached == nil || e.window.listening && !nearest.claimed && (nearest.Time-now).Abs() <= sameAttempt) {
			nearest.claimed, outcome = true, nearest.connected
			if outcome != nil {
				took = outcome.Time - nearest.Time
			}
		}
		e.dial(c, e.window.freshConversation(cmp.Or(reached, nearest), outcome, took), true)
	}
}

// freshConversation returns a conversation that has only the outcome of its connect and the peer's
// greeting.
func (w *window) freshConversation(like *conversation, outcome *recording.Event, took time.Duration) *conversation {
	conv := &conversation{Conversation: &recording.Conversation{Stream: new(*like.Stream)}}
	conv.Time, conv.opening = 0, (&turn{conversation: conv})
	if outcome != nil {
		conv.connected = &recording.Event{Time: took, Errno: outcome.Errno}
	}
	for _, greeting := range w.peers[like.Name].greeting {
		conv.opening.replies = append(conv.opening.replies, &recording.Event{Data: greeting.Data})
	}
	return conv
}

// isTelemetry says whether a connect goes to a telemetry endpoint. It goes by the port too, since a
// window may hold no export, or only exports in gRPC.
func (e *engine) isTelemetry(c *call, convs []*conversation) bool {
	if len(convs) > 0 {
		return slices.ContainsFunc(convs, func(conv *conversation) bool { return conv.Telemetry })
	}
	ports := []string{"4317", "4318"}
	for _, entry := range e.Env {
		key, value, _ := strings.Cut(entry, "=")
		if address, err := url.Parse(value); err == nil && strings.HasPrefix(key, "OTEL_EXPORTER_") && address.Port() != "" {
			ports = append(ports, address.Port())
		}
	}
	return slices.ContainsFunc(ports, func(port string) bool { return strings.HasSuffix(c.socket.name, ":"+port) })
}

// connectDatagramInWindow is connect on a datagram socket. A window has no datagrams, and so what
// is sent goes nowhere.
func (e *engine) connectDatagramInWindow(c *call) {
	k, address := c.socket, c.Destination()
	if k.conn != nil || e.attachDatagram(c, address) {
		k.peer = address
		c.thread.Answer(0)
	}
}

// dropDatagram discards a datagram, and says whether its send succeeds.
func (e *engine) dropDatagram(c *call, conn *peerConn, data []byte) bool {
	switch {
	case conn.name == "netlink": // the C library asks for the machine's addresses, and does without
		c.fail(unix.EPERM)
		return false
	case ptracer.Endpoint(c.socket.peer).Port() == dnsPort || strings.HasSuffix(conn.name, ":53"):
		e.diverge(c, "the program looks up %s, which the service did not while it was recorded: put the name in /etc/hosts, and give --live /etc/hosts", excerpt(data[min(len(data), 12):], 0))
		return false
	default:
		e.note("datagrams are not part of a window: those to %s went nowhere", conn.name)
	}
	return true
}

// windowEnds reports whether there is nothing more to see before a time. A service never exits by itself.
func (e *engine) windowEnds(next time.Duration) bool {
	w := e.window
	if w == nil || w.hasClients && !w.listening {
		return false
	}
	quiet := max(w.opened+w.last-w.first, w.answeredAt) + settleTime
	if next <= max(quiet, e.now) {
		return false
	}
	unanswered := 0
	for _, conv := range e.conversations {
		if conv.Role == recording.Accepted && (conv.conn == nil || conv.conn.fd >= 0 && conv.conn.expect != nil) {
			unanswered++
		}
	}
	w.over = unanswered == 0 || next > quiet+overtime
	if w.over && unanswered > 0 {
		e.fail("%d clients still wait, and the program waits for what the window does not hold: %s", unanswered, e.awaited())
	}
	return w.over
}
