package replay

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// recorder returns the flight recorder's row of `underspan control`, after setting a group if one is named.
func (s *shop) recorder(group string, to control.Setting) control.Group {
	sockets, err := control.Find(s.control, 0)
	require.NoError(s, err)
	status, err := control.Ask(s.Context(), sockets[0], group, to)
	require.NoError(s, err)
	row := status.Groups[len(status.Groups)-1]
	require.Equal(s, "recorder", row.Name)
	return row
}

func TestTheGovernorPausesTheRecorderUnlessItIsPinned(t *testing.T) {
	s := newShop(t, "node")
	s.budget = "0.005%"
	s.start("max_size_mib: 64")
	require.NoError(t, s.collector.Await(func() bool {
		for range 20 {
			s.visit("?" + strings.Repeat("x", 14_000))
		}
		return !s.recorder("", "").Attached
	}))
	row := s.recorder("", "")
	assert.Contains(t, row.Why, "shed for the budget")
	assert.Positive(t, row.Cost)
	s.visit("")
	missed := traceOfVisit(s.visits)

	assert.True(t, s.recorder("recorder", control.On).Attached)
	for range 100 {
		s.visit("?" + strings.Repeat("x", 14_000))
	}
	time.Sleep(time.Second) // in which the governor would shed it again
	want := s.visit("")
	assert.Regexp(t, `the recorder was paused, last from \S+ to \S+ of the window's \S+ \(it is shed for the budget`, s.save())
	assert.Equal(t, 1, strings.Count(s.collector.Output(), "The flight recorder is paused"))
	assert.Contains(t, s.replay("--trace", missed).Stderr, "none of the window's")
	assert.Contains(t, s.prints(want, "--trace", traceOfVisit(s.visits)).Stderr, "the recording is incomplete")
}

func TestAWindowInAPauseIsRefusedAndOneAfterItIsWhole(t *testing.T) {
	s := newShop(t, "node")
	s.start("window: 2s, linger: 0s")
	s.visit("")
	assert.False(t, s.recorder("recorder", control.Off).Attached)
	s.visit("") // on a connection that outlasts the pause
	time.Sleep(2100 * time.Millisecond)
	said, err := exec.Command(harness.Underspan(), "control", "--directory", s.control, "save").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(said), "was not saved: the recorder was paused throughout (it is switched off)")

	assert.True(t, s.recorder("recorder", control.Auto).Attached)
	time.Sleep(2100 * time.Millisecond)
	want := s.visit("")
	s.save()
	assert.Empty(t, s.saved().End.Incomplete)
	s.prints(want)
}
