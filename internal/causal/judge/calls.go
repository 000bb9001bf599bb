package judge

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// CountCalls gives the first link the number of the span's round trips to its peer. Pauses between calls to
// one peer, as a back-off makes, get that peer.
func (v *Verdict) CountCalls(a *account.Account, made *calls.Explainer) {
	if len(v.Chain) == 0 {
		return
	}
	first := &v.Chain[0]
	if first.Cause == cause.Sleep {
		if first.Socket = made.Around(first.Interval); first.Socket != 0 {
			first.Resource, first.Peer = a.Resource(record.Socket, first.Socket), a.Timeline.Socket(first.Socket).PeerParty().Name()
		}
	}
	// Quick calls that were summed as they aged can no longer be counted.
	if first.Socket != 0 && !slices.ContainsFunc(a.Entries, func(e account.Entry) bool { return e.IsSummed && e.Object == first.Socket }) {
		first.Calls = max(first.Calls, made.Count(first.Socket))
	}
}
