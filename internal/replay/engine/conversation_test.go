package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/replay/recording"
)

// Turns keep every byte in its order, and a stream's turn ends only where the peer spoke.
func TestTurnsAreTheConversationCutAtEachReply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := streamOf(rapid.SampledFrom([]recording.Role{recording.Dialed, recording.Datagram}).Draw(t, "role"), "peer", 0)
		want, turns, sending := "", 0, false
		for i, data := range rapid.SliceOf(rapid.StringMatching(`[a-c]{1,3}|[A-C]{1,3}`)).Draw(t, "data") {
			event, sends := received(time.Duration(i), data), data[0] >= 'a'
			if sends {
				event.Op = recording.Sent
			}
			if sends && (!sending || c.Role == recording.Datagram) {
				turns++
			}
			c.Events, want, sending = append(c.Events, event), want+data, sends
		}
		got, last := "", 0
		for turn := newConversation(c).opening; turn != nil; turn = turn.next {
			got, last = got+string(turn.sent), turn.index
			for _, reply := range turn.replies {
				got += string(reply.Data)
			}
		}
		require.Equal(t, want, got)
		require.Equal(t, turns, last)
	})
}
