package judge

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

const (
	// maxValue is the longest attribute that Jaeger's usual stores index.
	maxValue = 255
	// maxResource is the longest resource in a summary, and maxShortResource the longest in one that would not fit.
	maxResource, maxShortResource = 120, 40
)

// Shorten keeps the end of a text, which for a path says most, within the size
// that back ends index.
func Shorten(text string) string { return tail(text, maxValue) }

func tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const dots = "..."
	return dots + strings.ToValidUTF8(text[len(text)-limit+len(dots):], "")
}

const notAttributed = "not attributed; the kernel's evidence does not single out a cause"

// Summarize words a verdict. If the whole sentence is too long, it leaves out the resources of the
// links before the root, and then the links in the middle.
func Summarize(a *account.Account, v *Verdict) string {
	head := units.SummaryMs(v.Impact) + " of " + units.SummaryMs(a.Latency()) + " ms: "
	if len(v.Chain) == 0 {
		return head + notAttributed
	}
	root := len(v.Chain) - 1
	for brevity := 0; ; brevity++ {
		text, joint := head, ""
		for i, link := range v.Chain {
			if i > 0 && i < min(root, brevity) {
				joint = ", and in the end for one that "
				continue
			}
			if i < root && brevity > 0 {
				link.Resource = ""
			} else if brevity > root {
				link.Resource = tail(link.Resource, maxShortResource)
			}
			own := a
			if link.Edge != follow.Own {
				own = nil
			}
			text, joint = text+joint+describe(own, &link), ", which "
		}
		if len(text) <= maxValue || brevity > root {
			return strings.ToValidUTF8(text[:min(len(text), maxValue)], "")
		}
	}
}

// describe words a link. own is the span's account, if the link is its own.
func describe(own *account.Account, link *follow.Link) string {
	facts := cause.Facts{Resource: tail(link.Resource, maxResource), Syscall: link.Site.Syscall, Culprit: cmp.Or(culpritOf(link), link.Peer), CulpritTrace: link.Culprit.Trace, Calls: link.Calls}
	if own != nil {
		facts.Own = counts{own}
	}
	if link.TimedOut {
		return "timed out as it " + link.Cause.Words(facts)
	}
	return link.Cause.Words(facts)
}

// culpritOf names a link's culprit, or returns "" if it has none.
func culpritOf(link *follow.Link) string {
	switch culprit := &link.Culprit; {
	case culprit.Party == record.Party{}:
		return ""
	case culprit.Task != 0 && culprit.PID == link.Site.PID:
		return fmt.Sprint(culprit.TaskNoun, " ", culprit.Task)
	default:
		return withPID(culprit.Name(), uint32(culprit.PID))
	}
}

func withPID(name string, pid uint32) string {
	if pid == 0 {
		return name
	}
	return fmt.Sprintf("%s (pid %d)", name, pid)
}

// counts is the [cause.Counts] of a span's account.
type counts struct{ account *account.Account }

func (c counts) PageFaults() int64 { return int64(c.account.Faults) }

func (c counts) Syscalls() (count int64, costliest string) {
	a := c.account
	if !a.Timed {
		return 0, ""
	}
	top := a.Costliest(1)
	if len(top) == 0 {
		return 0, ""
	}
	return int64(a.CallCount()), a.Timeline.Syscalls.Name(top[0].Syscall)
}
