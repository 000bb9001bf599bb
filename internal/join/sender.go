package join

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/timeline"
)

// Sender is what is known of the program behind a batch of spans.
type Sender struct {
	PID       int64 // process.pid, or 0
	Container string
	Host      string
	Language  string // telemetry.sdk.language
	// Address is where the OTLP request came from. Its port may be 0.
	Address netip.AddrPort
	// Relayed is set if another collector sent the request.
	Relayed bool
}

type suspects struct {
	processes []*timeline.Process
	// named is set if the spans name the process themselves. One that merely
	// delivered them has to fit their timing too.
	named  bool
	reason Reason
}

const maxAncestors = 4

func (s *Sender) resolve(t *timeline.Timeline) suspects {
	courier := t.Sender(s.Address)
	if courier != nil && !s.Relayed && s.fits(courier) {
		if s.PID == 0 || s.PID == int64(courier.OwnPID) || s.PID == int64(courier.PID) {
			return suspects{processes: []*timeline.Process{courier}, named: s.PID != 0}
		}
		// A forked worker reports the pid that its parent read at start.
		p := courier
		for range maxAncestors {
			if p = t.Process(p.Parent, p.Started); p == nil {
				break
			}
			if s.PID == int64(p.OwnPID) {
				return suspects{processes: []*timeline.Process{courier, p}}
			}
		}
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
	near := courier != nil || !s.Address.IsValid() || s.Address.Addr().IsLoopback()
	onNode := sameHost(s.Host, t.Source.Host)
	backed := func(p *timeline.Process) bool { return s.inContainerOf(p) || sameHost(s.Host, p.Host) }
	if slices.ContainsFunc(found, backed) {
		found = slices.DeleteFunc(found, func(p *timeline.Process) bool { return !backed(p) })
	} else if !onNode && (!near || s.Host != "") {
		if near && len(found) == 0 && s.Address.IsValid() && !s.Relayed {
			return suspects{} // a local container that is not watched
		}
		return suspects{reason: Remote}
	}
	return suspects{processes: slices.DeleteFunc(found, func(p *timeline.Process) bool { return !s.fits(p) }), named: true}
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
