package join

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Sender is what is known of the program behind a batch of spans.
type Sender struct {
	PID       int64 // process.pid, or 0
	Container string
	Instance  string // service.instance.id
	Host      string
	Language  string // telemetry.sdk.language
	// Address is where the OTLP request came from. Its port may be 0.
	Address netip.AddrPort
	// Path is the Unix socket on which the request came, if it has no Address.
	Path string
	// Arrived is when the request reached the processor, in Unix nanoseconds.
	Arrived int64
	// Relayed is set if the client says that it is another collector.
	Relayed bool
	// Owner is nil unless the client's socket is in the collector's network namespace.
	Owner *Owner
	// Trusted is set if the operator lets the connection speak for any process.
	Trusted bool
	Policy  Policy
}

// processCandidates are the processes that may have run a batch's spans.
type processCandidates struct {
	processes []*timeline.Process
	// named is set if the spans name the process themselves. A process that merely
	// delivered them may be a proxy, and has to fit their timing too.
	named bool
	// proven is set if the process is named, or was on a CPU at both ends of a sample of the spans.
	proven bool
	// reason is what to say of a span that fits none of the processes.
	reason cause.Reason
}

// maxAncestors bounds the walk from a forked worker up to the process whose pid it reports.
const maxAncestors = 4

// resolve goes by the instance id that a process publishes, or else by numbers. It keeps the processes that the sender may speak for.
func (s *Sender) resolve(t *timeline.Timeline) processCandidates {
	clients := s.clients(t)
	publishers, refused := s.permitted(clients, s.publishers(t, clients))
	if len(publishers) > 0 {
		if len(clients) == 1 && !s.Relayed { // the client may be the publisher's fork, or a proxy
			return processCandidates{processes: append(publishers, clients[0])}
		}
		return processCandidates{processes: publishers, named: true}
	}
	who := s.byNumber(t, clients)
	kept, denied := s.permitted(clients, who.processes)
	who.processes = kept
	if who.reason == "" && (refused || denied && (len(kept) == 0 || !who.named)) {
		who.reason = cause.Refused
	}
	return who
}

// byNumber goes by the connection, the pid and the container's id.
func (s *Sender) byNumber(t *timeline.Timeline, clients []*timeline.Process) processCandidates {
	var delivered processCandidates
	for _, client := range clients {
		switch {
		case s.Relayed || !s.fits(client):
		case s.PID == 0 || s.PID == int64(client.OwnPID) || s.PID == int64(client.PID):
			delivered.processes, delivered.named = append(delivered.processes, client), s.PID != 0
		default:
			// A forked worker reports the pid that its parent read at start.
			if ancestor := ancestorCalling(client, s.PID); ancestor != nil {
				delivered.processes = append(delivered.processes, client)
				if !slices.Contains(delivered.processes, ancestor) && !slices.Contains(clients, ancestor) {
					delivered.processes = append(delivered.processes, ancestor)
				}
			}
		}
	}
	if delivered.processes != nil {
		return delivered
	}

	var found []*timeline.Process
	if s.PID > 0 && s.PID <= math.MaxUint32 {
		found = slices.Clone(t.ProcessesCalling(uint32(s.PID)))
	} else if s.PID == 0 && s.Container != "" {
		for p := range t.Processes() {
			if s.inContainerOf(p) {
				found = append(found, p)
			}
		}
	}
	// Pids repeat across containers and hosts. The names that came with the spans
	// must not contradict a process, and must confirm it if the spans came from another host.
	near := clients != nil || !s.Address.IsValid() || s.Address.Addr().IsLoopback()
	onNode := sameHost(s.Host, t.Source.Host)
	confirmed := func(p *timeline.Process) bool { return s.inContainerOf(p) || sameHost(s.Host, p.Host) }
	if slices.ContainsFunc(found, confirmed) {
		found = slices.DeleteFunc(found, func(p *timeline.Process) bool { return !confirmed(p) })
	} else if !onNode && (!near || s.Host != "") {
		if near && len(found) == 0 && s.Address.IsValid() && !s.Relayed {
			return processCandidates{} // a local container that is not watched
		}
		return processCandidates{reason: cause.Remote}
	}
	return processCandidates{processes: slices.DeleteFunc(found, func(p *timeline.Process) bool { return !s.fits(p) }), named: true}
}

// publishers returns the processes that publish the sender's instance id. It
// does not search where the connection has answered already.
func (s *Sender) publishers(t *timeline.Timeline, clients []*timeline.Process) (found []*timeline.Process) {
	instance := record.InstanceOf(s.Instance)
	if instance == 0 || len(clients) == 1 && !s.Relayed && (clients[0].Instance == instance || s.PID != 0) {
		return nil
	}
	for p := range t.Processes() {
		if p.Instance == instance {
			found = append(found, p)
		}
	}
	return found
}

// clients returns the watched process that delivered the OTLP request. For a Unix socket, whose
// clients have no address, it returns all that may have.
func (s *Sender) clients(t *timeline.Timeline) []*timeline.Process {
	if p := t.Sender(s.Address); p != nil && s.couldOwn(p) {
		return []*timeline.Process{p}
	}
	if arrived, ok := t.KernelTime(s.Arrived, s.Arrived); ok && s.Path != "" {
		return t.SendersTo(s.Path, arrived.From.Add(-maxTransit))
	}
	return nil
}

// ancestorCalling returns the nearest ancestor to which getpid returns a number, or nil.
func ancestorCalling(p *timeline.Process, pid int64) *timeline.Process {
	for range maxAncestors {
		p = p.Timeline().Process(p.Parent, p.Started)
		if p == nil || pid == int64(p.OwnPID) {
			return p
		}
	}
	return nil
}

func (who *processCandidates) isSure() bool { return len(who.processes) == 1 && who.proven }

// ranMost reports whether there is one candidate, and it fits most of a sample of the spans. A proxy would not.
func (who *processCandidates) ranMost(t *timeline.Timeline, spans []Span) bool {
	const voters = 8
	lead := 0
	for i := 0; i < len(spans) && len(who.processes) == 1; i += 1 + len(spans)/voters {
		if ranAtBothEnds(t, who.processes[0], &spans[i]) {
			lead++
		} else {
			lead--
		}
	}
	return lead > 0
}

func ranAtBothEnds(t *timeline.Timeline, p *timeline.Process, s *Span) bool {
	ran := func(at record.Time) bool {
		for range p.Runs(around(at, s.slack())) {
			return true
		}
		for range p.Summed(at) {
			return true
		}
		return false
	}
	during, ok := t.KernelTime(s.Start, s.End)
	return ok && ran(during.From) && ran(during.To)
}

// maxVoters bounds the spans by which a process is chosen.
const maxVoters = 64

// narrow drops the candidates that fit far fewer of the spans than another does. A resource's
// spans all come from one process, unless its pid was reused, so each candidate is scored only on
// the spans of its own lifetime.
func (who *processCandidates) narrow(t *timeline.Timeline, spans []Span) {
	if len(who.processes) < 2 {
		return
	}
	votes, alive := map[*timeline.Process]int{}, map[*timeline.Process]int{}
	for i := 0; i < len(spans); i += 1 + len(spans)/maxVoters {
		s := &spans[i]
		during, ok := t.KernelTime(s.Start, s.End)
		for _, p := range who.processes {
			if ok && s.Plausible() && p.ActiveIn(during) {
				alive[p]++
				if ranAtBothEnds(t, p, s) {
					votes[p]++
				}
			}
		}
	}
	const percent = 100
	if slices.ContainsFunc(who.processes, func(p *timeline.Process) bool { return alive[p] > 0 && percent*votes[p] >= minWinnerPercent*alive[p] }) {
		who.processes = slices.DeleteFunc(who.processes, func(p *timeline.Process) bool { return percent*votes[p] < minKeptPercent*alive[p] })
	}
}

// fits reports whether the container id, if there is one on both sides, agrees.
func (s *Sender) fits(p *timeline.Process) bool {
	return s.Container == "" || p.Container == "" || s.inContainerOf(p)
}

// Docker's short ids have twelve digits.
const shortestContainerID = 12

func (s *Sender) inContainerOf(p *timeline.Process) bool {
	return len(s.Container) >= shortestContainerID && strings.HasPrefix(p.Container, strings.ToLower(s.Container))
}

// IsOn reports whether the sender says that it runs on a host.
func (s *Sender) IsOn(host string) bool { return sameHost(s.Host, host) }

// sameHost takes a bare host name and a qualified one for the same.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return a != "" && b != "" && (a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+"."))
}
