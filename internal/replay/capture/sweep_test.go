package capture

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClosedSocketsAreForgottenAndHeldOnesKept(t *testing.T) {
	s, sweeps := newSockets(), 0
	held := func() map[string]bool {
		sweeps++
		return map[string]bool{"kept": true, "passed around": sweeps%2 == 0}
	}
	kept, passed := &socket{}, &socket{}
	s.add("kept", kept, held)
	s.add("passed around", passed, held)
	s.watched[epollKey{}] = epollEntry{link: "kept"}
	for n := range 20 * sweepEvery {
		link := fmt.Sprintf("socket:[%d]", n)
		s.add(link, &socket{}, held)
		s.watched[epollKey{data: uint64(n + 1)}] = epollEntry{link: link}
		require.LessOrEqual(t, max(len(s.open), len(s.watched)), 2*sweepEvery+2)
	}
	assert.Same(t, kept, s.open["kept"])
	assert.Same(t, passed, s.open["passed around"])
	assert.Equal(t, "kept", s.watched[epollKey{}].link)
	assert.Equal(t, 20, sweeps)
}
