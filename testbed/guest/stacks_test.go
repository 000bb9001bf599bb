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

func (n *node) stacks(t *testing.T) {
	n.suffer(t, "spin") // which has the collector read the program's symbols, and may end before that is done
	assert.Contains(t, strings.Join(n.suffer(t, "spin")["spin"].List(attr.Stack), " "), "testbed/guest.spin")
}
