package join

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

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
	// Path is the Unix socket to which it came instead, at Arrived in Unix nanoseconds.
	Path    string
	Arrived int64
	// Relayed is set if the client says that it is another collector.
	Relayed bool
	// Owner is nil unless the client's socket is in the collector's network namespace.
	Owner *Owner
	// Trusted is set if the operator lets the connection speak for any process.
	Trusted bool
	Policy  Policy
}

type suspects struct {
	processes []*timeline.Process
	// named is set if the spans name the process themselves. One that merely
	// delivered them has to fit their timing too.
	named bool
	// proven is set if they do, or if it was on a CPU when a sample of them began and ended.
	proven bool
	// reason is what to say of a span that fits none of them.
	reason cause.Reason
}

const maxAncestors = 4

func (s *Sender) resolve(t *timeline.Timeline) suspects {
	couriers := s.couriers(t)
	publishers, refused := s.permitted(couriers, s.publishers(t, couriers))
	if len(publishers) > 0 {
		if len(couriers) == 1 && !s.Relayed { // it may be the publisher's fork, or a proxy
			return suspects{processes: append(publishers, couriers[0])}
		}
		return suspects{processes: publishers, named: true}
	}
	who := s.byNumber(t, couriers)
	kept, denied := s.permitted(couriers, who.processes)
	if who.processes = kept; who.reason == "" && (refused || denied && (len(kept) == 0 || !who.named)) {
		who.reason = cause.Refused
	}
	return who
}

// byNumber goes by the connection, the pid and the container's id.
func (s *Sender) byNumber(t *timeline.Timeline, couriers []*timeline.Process) suspects {
	var delivered suspects
	for _, courier := range couriers {
		switch {
		case s.Relayed || !s.fits(courier):
		case s.PID == 0 || s.PID == int64(courier.OwnPID) || s.PID == int64(courier.PID):
			delivered.processes, delivered.named = append(delivered.processes, courier), s.PID != 0
		default:
			// A forked worker reports the pid that its parent read at start.
			if ancestor := ancestorCalling(courier, s.PID); ancestor != nil {
				delivered.processes = append(delivered.processes, courier)
				if !slices.Contains(delivered.processes, ancestor) && !slices.Contains(couriers, ancestor) {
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
	// must not contradict one, and must back it if they came from elsewhere.
	near := couriers != nil || !s.Address.IsValid() || s.Address.Addr().IsLoopback()
	onNode := sameHost(s.Host, t.Source.Host)
	backed := func(p *timeline.Process) bool { return s.inContainerOf(p) || sameHost(s.Host, p.Host) }
	if slices.ContainsFunc(found, backed) {
		found = slices.DeleteFunc(found, func(p *timeline.Process) bool { return !backed(p) })
	} else if !onNode && (!near || s.Host != "") {
		if near && len(found) == 0 && s.Address.IsValid() && !s.Relayed {
			return suspects{} // a local container that is not watched
		}
		return suspects{reason: cause.Remote}
	}
	return suspects{processes: slices.DeleteFunc(found, func(p *timeline.Process) bool { return !s.fits(p) }), named: true}
}

// publishers returns the processes that publish the sender's instance id. It
// does not search where the connection has answered already.
func (s *Sender) publishers(t *timeline.Timeline, couriers []*timeline.Process) (found []*timeline.Process) {
	instance := record.InstanceOf(s.Instance)
	if instance == 0 || len(couriers) == 1 && !s.Relayed && (couriers[0].Instance == instance || s.PID != 0) {
		return nil
	}
	for p := range t.Processes() {
		if p.Instance == instance {
			found = append(found, p)
		}
	}
	return found
}

// inTransit is how long before it reaches the processor a request may have been sent.
const inTransit = 100 * time.Millisecond

// couriers returns the process that delivered the request, or for a Unix socket
// those that may have.
func (s *Sender) couriers(t *timeline.Timeline) []*timeline.Process {
	if p := t.Sender(s.Address); p != nil && s.couldOwn(p) {
		return []*timeline.Process{p}
	}
	if arrived, ok := t.KernelTime(s.Arrived, s.Arrived); ok && s.Path != "" {
		return t.SendersTo(s.Path, arrived.From.Add(-inTransit))
	}
	return nil
}

func ancestorCalling(p *timeline.Process, pid int64) *timeline.Process {
	for range maxAncestors {
		if p = p.Timeline().Process(p.Parent, p.Started); p == nil || pid == int64(p.OwnPID) {
			return p
		}
	}
	return nil
}

func (who *suspects) isSure() bool { return len(who.processes) == 1 && who.proven }

// ranMost reports whether the only suspect fits a few of the spans. A proxy would not.
func (who *suspects) ranMost(t *timeline.Timeline, spans []Span) bool {
	const voters = 8
	lead := 0
	for i := 0; i < len(spans) && len(who.processes) == 1; i += 1 + len(spans)/voters {
		if lead--; ranAtBothEnds(t, who.processes[0], &spans[i]) {
			lead += 2
		}
	}
	return lead > 0
}

func ranAtBothEnds(t *timeline.Timeline, p *timeline.Process, s *Span) bool {
	ran := func(at record.Time) bool {
		for range p.Runs(around(at, s.slack())) {
			return true
		}
		return false
	}
	during, ok := t.KernelTime(s.Start, s.End)
	return ok && ran(during.From) && ran(during.To)
}

// maxVoters bounds the spans by which a process is chosen.
const maxVoters = 64

// narrow drops the suspects that were on a CPU for far fewer of the spans than
// another. One resource is one process, but for a pid that was reused.
func (who *suspects) narrow(t *timeline.Timeline, spans []Span) {
	if len(who.processes) < 2 {
		return
	}
	votes, alive := map[*timeline.Process]int{}, map[*timeline.Process]int{}
	for i := 0; i < len(spans); i += 1 + len(spans)/maxVoters {
		s := &spans[i]
		during, ok := t.KernelTime(s.Start, s.End)
		for _, p := range who.processes {
			if ok && s.Plausible() && p.ActiveIn(during) {
				if alive[p]++; ranAtBothEnds(t, p, s) {
					votes[p]++
				}
			}
		}
	}
	if slices.ContainsFunc(who.processes, func(p *timeline.Process) bool { return alive[p] > 0 && 10*votes[p] >= 9*alive[p] }) {
		who.processes = slices.DeleteFunc(who.processes, func(p *timeline.Process) bool { return 4*votes[p] < 3*alive[p] })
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

// sameHost takes a bare name and a qualified one as the same.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return a != "" && b != "" && (a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+"."))
}
