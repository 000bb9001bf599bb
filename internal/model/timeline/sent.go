package timeline

import (
	"net/netip"
	"slices"

	"github.com/underspan/underspan/internal/model/record"
)

// SentSince reports whether a target has sent from an address since a time.
func (t *Timeline) SentSince(from netip.AddrPort, since record.Time) bool {
	return slices.ContainsFunc(t.byAddress[from], func(s *Socket) bool { return s.sender != nil && s.sent >= since })
}
