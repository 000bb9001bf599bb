//go:build guest

package guest

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

func isNap(t *testing.T, span explained.Span) {
	t.Helper()
	assert.Equal(t, "sleep", span.Text(attr.RootCause), harness.Describe(span))
	assert.NoError(t, zoo.CheckStates(span), harness.Describe(span))
}

func (n *node) steppedClock(t *testing.T) {
	for _, way := range []string{"forward", "back"} {
		spans := n.suffer(t, way)
		require.Len(t, spans, 3, "as many as were sent")
		isNap(t, spans["before"])
		assert.NotEmpty(t, spans["across"].Text(attr.Unexplained), harness.Describe(spans["across"]))
		assert.False(t, spans["across"].HasVerdict(), harness.Describe(spans["across"]))
		isNap(t, spans[way])
	}
}

// crossStep sets the wall clock in the midst of a span. The collector looks at the clock once
// a second, so it can place the step no better than that.
func crossStep(by time.Duration) error {
	const apart = 2 * time.Second
	err := traced("before", rest)
	time.Sleep(apart)
	defer time.Sleep(apart)
	return errors.Join(err, traced("across", func() error {
		to := unix.NsecToTimespec(time.Now().Add(by).UnixNano())
		return errors.Join(unix.ClockSettime(unix.CLOCK_REALTIME, &to), rest())
	}))
}
