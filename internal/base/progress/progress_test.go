package progress

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyWhatIsDueIsShown(t *testing.T) {
	for terminal, want := range map[bool]string{false: "step 2\n", true: "\rstep 2\x1b[K\r\x1b[K"} {
		var out strings.Builder
		m := &Meter{w: &out, terminal: terminal, every: time.Hour, next: time.Now().Add(time.Hour)}
		m.Show("step %d", 1)
		m.Clear()
		m.next = time.Time{}
		m.Show("step %d", 2)
		m.Show("step %d", 3)
		m.Clear()
		assert.Equal(t, want, out.String())
	}
}
