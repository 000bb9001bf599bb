package judge

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/record"
)

// Jaeger's usual stores do not index a value of 256 bytes or more. The words and
// the other names of a summary fit in what a resource leaves.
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

func summarize(a *account.Account, v *Verdict) string {
	return millis(v.Impact) + " of " + millis(a.Duration) + " ms: " + describe(a, v)
}

// with words a part of a sentence that is left out if its subject is unknown.
func with(lead, subject string) string {
	if subject == "" {
		return ""
	}
	return lead + subject
}

func describe(a *account.Account, v *Verdict) string {
	resource, call := tail(v.Resource, maxResource), syscallOf(a, v.Longest)
	var culprit string
	if v.Culprit != (record.Party{}) {
		if culprit = v.Culprit.Name(); v.Culprit.PID != 0 {
			culprit += fmt.Sprintf(" (pid %d)", v.Culprit.PID)
		}
	}
	switch v.Cause {
	case cause.CPUUser:
		return "ran its own code on the CPU"
	case cause.CPUSyscall:
		return describeCalls(a)
	case cause.CPUContention:
		return "waited for a CPU" + with(", taken by ", culprit)
	case cause.CPUThrottled:
		return "was throttled by the CPU quota" + with(" of cgroup ", resource)
	case cause.DiskIO:
		return "waited for the disk" + with(" in ", call) + with(", on ", resource)
	case cause.DiskSync:
		return "waited for " + cmp.Or(call, "a sync") + " to reach the disk" + with(", on ", resource)
	case cause.MemoryFault:
		return fmt.Sprintf("took %d page faults", a.Faults) + with(", reading from ", resource)
	case cause.LockFutex:
		return "waited for a lock or a condition" + with(", released by ", culprit)
	case cause.LockFile:
		return "waited for a file lock" + with(" on ", resource) + with(", held by ", culprit)
	case cause.LockKernel:
		return "waited for a lock in the kernel" + with(", in ", call)
	case cause.NetPeer:
		return "waited for an answer from " + cmp.Or(resource, "a peer")
	case cause.NetConnect:
		return "waited to connect" + with(" to ", resource)
	case cause.NetBackpressure:
		return "waited for room to send" + with(" to ", resource)
	case cause.NetDNS:
		return "waited for a DNS answer" + with(" from ", resource)
	case cause.PipeBackpressure:
		return "waited on a pipe" + with(" in ", call) + with(", for ", culprit)
	case cause.ProcessChild:
		return "waited for its child" + with(" ", culprit)
	case cause.ProcessStopped:
		return "was stopped by a signal, a debugger or the freezer"
	case cause.RuntimeGC:
		return "waited for the garbage collector"
	case cause.RuntimeScheduler:
		if v.CulpritTrace != [16]byte{} {
			return "was ready, while the event loop worked for trace " + hex.EncodeToString(v.CulpritTrace[:])
		}
		return "was ready, while the runtime ran other work"
	case cause.Sleep:
		return "slept on a timer of its own"
	default:
		return "not attributed; the kernel's evidence does not single out a cause"
	}
}

func describeCalls(a *account.Account) string {
	top := a.Costliest(1)
	if !a.Timed || len(top) == 0 {
		return "ran in syscalls"
	}
	name := a.Timeline.Syscalls.Name(top[0].Syscall)
	if count := a.CallCount(); count > 1 {
		return fmt.Sprintf("made %d syscalls, with most time in %s", count, name)
	}
	return "ran in " + name
}
