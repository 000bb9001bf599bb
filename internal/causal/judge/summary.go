package judge

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// Jaeger's usual stores do not index a value of 256 bytes or more.
const (
	maxValue    = 255
	maxResource = 120
)

// Shorten keeps the end of a text, which for a path says most, within the size
// that back ends index.
func Shorten(text string) string { return tail(text, maxValue) }

func tail(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return "..." + strings.ToValidUTF8(text[len(text)-most+3:], "")
}

func millis(d time.Duration) string {
	ms := account.Milliseconds(d)
	if ms < 10 {
		return strconv.FormatFloat(math.Round(ms*10)/10, 'f', -1, 64)
	}
	return strconv.FormatFloat(ms, 'f', 0, 64)
}

const notAttributed = "not attributed; the kernel's evidence does not single out a cause"

// Summarize words a verdict. It says it all if that fits, and otherwise leaves out the resources of the
// links before the root, and then the links in the middle.
func Summarize(a *account.Account, v *Verdict) string {
	head := millis(v.Impact) + " of " + millis(a.Duration) + " ms: "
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
				link.Resource = tail(link.Resource, maxResource/3)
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

// with words a part of a sentence that is left out if its subject is unknown.
func with(lead, subject string) string {
	if subject == "" {
		return ""
	}
	return lead + subject
}

// describe words a link. own is the span's account, if the link is its own.
func describe(own *account.Account, link *follow.Link) string {
	resource, call := tail(link.Resource, maxResource), link.Site.Syscall
	var culprit string
	if link.Culprit.Party != (record.Party{}) {
		if culprit = link.Culprit.Name(); link.Culprit.PID != 0 {
			culprit += fmt.Sprintf(" (pid %d)", link.Culprit.PID)
		}
		if link.Culprit.Goroutine != 0 && link.Culprit.PID == link.Site.PID {
			culprit = fmt.Sprint("goroutine ", link.Culprit.Goroutine)
		}
	}
	peer := cmp.Or(resource, "a peer")
	if culprit != "" {
		peer = culprit + with(" at ", resource)
	}
	queue := with(", behind the I/O of ", culprit)
	switch link.Cause {
	case cause.CPUUser:
		return "ran its own code on the CPU"
	case cause.CPUSyscall:
		return describeCalls(own)
	case cause.CPUContention:
		return "waited for a CPU" + with(", taken by ", culprit)
	case cause.CPUThrottled:
		return "was throttled by the CPU quota" + with(" of cgroup ", resource) + with(", spent by ", culprit)
	case cause.CPUSteal:
		return "was kept from the CPU by the hypervisor"
	case cause.DiskIO:
		return "waited for the disk" + with(" in ", call) + with(", on ", resource) + queue
	case cause.DiskSync:
		if own == nil {
			return "was in " + cmp.Or(call, "a sync") + with(" on ", resource) + queue
		}
		return "waited for " + cmp.Or(call, "a sync") + " to reach the disk" + with(", on ", resource) + queue
	case cause.MemoryFault:
		if own == nil {
			return "took page faults" + with(", reading from ", resource) + queue
		}
		return fmt.Sprintf("took %d page faults", own.Faults) + with(", reading from ", resource) + queue
	case cause.MemoryReclaim:
		return "was short of memory, and had to reclaim it" + with(", in ", resource)
	case cause.LockFutex:
		return "waited for a lock or a condition" + with(", released by ", culprit)
	case cause.LockFile:
		return "waited for a file lock" + with(" on ", resource) + with(", held by ", culprit)
	case cause.LockKernel:
		return "waited for a lock in the kernel" + with(", in ", call) + with(" on ", resource) + with(", released by ", culprit)
	case cause.NetPeer:
		return "waited for an answer from " + peer
	case cause.NetRetransmit:
		return "waited for a lost packet to be sent again" + with(", on the connection to ", resource)
	case cause.NetAcceptQueue:
		return "waited for the accept queue of " + peer
	case cause.NetNagle:
		return "waited for a short segment that Nagle's algorithm held for an ACK" + with(", on the connection to ", resource)
	case cause.NetConnect:
		return "waited to connect" + with(" to ", resource)
	case cause.NetBackpressure:
		return "waited for room to send to " + peer
	case cause.NetDNS:
		return "waited for a DNS answer" + with(" from ", resource)
	case cause.PipeBackpressure:
		return "waited on a pipe" + with(" in ", call) + with(", for ", culprit)
	case cause.ProcessChild:
		return "waited for its child" + with(" ", culprit)
	case cause.ProcessStopped:
		return "was stopped by a signal, a debugger or the freezer" + with(", until resumed by ", culprit)
	case cause.RuntimeGC:
		return "waited for the garbage collector"
	case cause.RuntimeScheduler:
		if link.Culprit.Trace != [16]byte{} {
			return "was ready, while the event loop worked for trace " + hex.EncodeToString(link.Culprit.Trace[:])
		}
		return "was ready, while the runtime ran other work"
	case cause.Sleep:
		if link.Site.Syscall == "futex" {
			return "waited on a lock or a condition until its own timeout ran out"
		}
		return "slept on a timer of its own"
	default:
		return "did what the kernel does not show"
	}
}

func describeCalls(a *account.Account) string {
	var top []account.Call
	if a != nil && a.Timed {
		top = a.Costliest(1)
	}
	if len(top) == 0 {
		return "ran in syscalls"
	}
	name := a.Timeline.Syscalls.Name(top[0].Syscall)
	if count := a.CallCount(); count > 1 {
		return fmt.Sprintf("made %d syscalls, with most time in %s", count, name)
	}
	return "ran in " + name
}
