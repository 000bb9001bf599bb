package zoo

import (
	"strings"

	"github.com/underspan/underspan/internal/kernel/governor"
)

// EverythingShed is the key of the ebpf receiver that sheds all that the governor can shed short of pauses.
var EverythingShed = "always_shed: [" + strings.Join(governor.TimelineSteps.Names(), ", ") + "]"

// BarWhenShed is what MeetsTheBarWhenShed asks for.
const BarWhenShed = "right for at least 80%, and wrong for at most 1%"

// MeetsTheBarWhenShed reports whether the verdicts are good enough for [EverythingShed]. The machine's
// own noise can become a round's cause, so the share of wrong ones is that of [Bar].
func (t Tally) MeetsTheBarWhenShed() bool {
	return t.Slow > 0 && 100*t.Graded[Right] >= 80*t.Slow && 100*t.Graded[Wrong] <= t.Slow
}
