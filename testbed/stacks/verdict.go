package stacks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/explained"
)

// The parties are known by their comm, but for these.
const (
	noParty = ""
	// theService is any thread of the span's own process.
	theService = "(service)"
	// theGenerator is the process that sent the requests.
	theGenerator = "(generator)"
)

var otherParties = []string{"postgres", "pgbouncer", "batchjob", "upstream", "nginx", "haproxy", "nameserver", "underspan-core", "underspan"}

// verdict is what the collector says of a span.
type verdict struct {
	// chain is empty if the cause is unknown.
	chain        []string
	party, trace string
	timedOut     bool
	queued       time.Duration
}

func verdictOn(span explained.Span, truth *Truth) verdict {
	v := verdict{
		chain: span.List(attr.Chain), party: span.Text(attr.CulpritName), trace: span.Text(attr.CulpritTraceID),
		timedOut: span.Text(attr.TimedOut) == "true", queued: milliseconds(span.Number(attr.Queued)),
	}
	if i := slices.Index(v.chain, cause.Unknown.String()); i >= 0 {
		v.chain = v.chain[:i]
	}
	// A bare verdict on an inner span has no pid, and a service's threads have all kinds of names.
	switch pid := int(span.Number(attr.CulpritPID)); {
	case pid != 0 && pid == truth.PIDs[span.Service], slices.Contains(truth.Workers, pid):
		v.party = theService
	case v.party == noParty:
	case v.party == truth.Generator:
		v.party = theGenerator
	case pid == 0 && !slices.Contains(otherParties, v.party):
		v.party = theService
	}
	return v
}

func (v verdict) root() string { return v.chain[len(v.chain)-1] }

// String leaves out what differs from span to span, so that verdicts can be counted by it.
func (v verdict) String() string {
	text := "[" + strings.Join(v.chain, " ") + "]"
	if v.party != noParty {
		text += " by " + v.party
	}
	if v.trace != "" {
		text += " +trace"
	}
	if v.timedOut {
		text += " +timed_out"
	}
	return text
}

// contradiction says how a span's verdict claims more time than its first link's state has, or is empty. Time before the
// span is in no state. linked is the time of the span's kernel child spans for that link, if it has any.
func contradiction(span explained.Span, linked time.Duration) string {
	first, isKnown := cause.Named(span.Text(attr.Wait))
	_, hasStates := span.Attributes().Get(stateKey(cause.Unattributed))
	if !isKnown || first == cause.Unknown || !hasStates {
		return ""
	}
	room := span.Number(stateKey(first.State())) + max(span.Number(attr.Queued), span.Number(attr.AcceptQueue))
	// These causes are documented to take in the CPU time of their calls.
	if first == cause.CPUSyscall || first == cause.MemoryFault || first.State() == cause.Disk {
		room += span.Number(stateKey(cause.User)) + span.Number(stateKey(cause.System))
	}
	const rounding = ms
	if claimed := max(linked, milliseconds(span.Number(attr.Impact))); claimed > milliseconds(room)+rounding {
		return fmt.Sprintf("%.1f ms of %s beside %.1f ms of %s", float64(claimed)/float64(ms), first, room, first.State())
	}
	return ""
}

func stateKey(s cause.State) string { return "kernel.time." + s.String() + "_ms" }
