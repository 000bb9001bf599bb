package judge

import (
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/causal/follow"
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
	text := millis(b.Impact) + " of " + millis(b.Duration) + " ms: "
	for i, name := range b.Chain {
		link := follow.Link{}
		if i > 0 {
			text += ", because of a task that "
		}
		if i == len(b.Chain)-1 {
			link.Resource = b.Resource
		}
		var known bool
		switch link.Cause, known = cause.Named(name); {
		case !known:
			text += "waited for " + name
		case link.Cause == cause.Unknown && i == 0:
			text += notAttributed
		case link.Cause == cause.Sleep: // a wait on a lock may have timed out, too
			text += "waited for a timer of its own"
		default:
			text += describe(nil, &link)
		}
	}
	if text += with("; the culprit is ", b.Culprit); b.Culprit != "" && b.CulpritPID != 0 {
		text += fmt.Sprintf(" (pid %d)", b.CulpritPID)
	}
	return text
}
