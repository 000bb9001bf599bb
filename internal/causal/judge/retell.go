package judge

import (
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/cause"
)

// Brief is what the attributes of a verdict without a summary say.
type Brief struct {
	Impact, Duration  time.Duration
	Chain             []string
	Resource, Culprit string
	CulpritPID        uint32
}

// Summary words the verdict. The attributes do not say on which link the culprit is, so it is named last.
func (b Brief) Summary() string {
	text := units.SummaryMs(b.Impact) + " of " + units.SummaryMs(b.Duration) + " ms: "
	for i, name := range b.Chain {
		facts := cause.Facts{Brief: true}
		if i > 0 {
			text += ", because of a task that "
		}
		if i == len(b.Chain)-1 {
			facts.Resource = tail(b.Resource, maxResource)
		}
		switch c, known := cause.Named(name); {
		case !known:
			text += "waited for " + name
		case c == cause.Unknown && i == 0:
			text += notAttributed
		default:
			text += c.Words(facts)
		}
	}
	if b.Culprit != "" {
		text += "; the culprit is " + withPID(b.Culprit, b.CulpritPID)
	}
	return text
}
