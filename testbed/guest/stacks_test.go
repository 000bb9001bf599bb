//go:build guest

package guest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/model/attr"
)

//go:noinline
func spin(length time.Duration) error {
	for began := time.Now(); time.Since(began) < length; {
		continue
	}
	return nil
}

// The first try may end before the collector has read the program's symbols.
func (n *node) stacks(t *testing.T) {
	const want = "testbed/guest.spin"
	var stack string
	for try := 0; try < 3 && !strings.Contains(stack, want); try++ {
		stack = strings.Join(n.suffer(t, "spin")["spin"].List(attr.Stack), " ")
	}
	assert.Contains(t, stack, want)
}
