package cause

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
)

// Facts is what a summary may say of one link in a chain. A field is zero if it is not known.
type Facts struct {
	// Resource is the file, peer or cgroup, and Syscall the call in which the task waited.
	Resource, Syscall string
	// Culprit names the task that is to blame, and CulpritTrace is the trace that it worked for.
	Culprit      string
	CulpritTrace [16]byte
	// Calls counts the round trips to Resource.
	Calls int
	// Own is nil unless the link is the span's own time.
	Own Counts
	// Brief is set if the facts come from a brief verdict, which does not keep the syscall.
	Brief bool
}

// Counts is what was counted over a whole span. It is an interface so that only the causes
// that quote a count pay for it.
type Counts interface {
	// PageFaults is the number of faults, minor and major.
	PageFaults() int64
	// Syscalls returns their number, and the name of the costliest, which is "" if none was timed.
	Syscalls() (count int64, costliest string)
}

// Words says what a task did, as a phrase that follows its subject: "waited for a file lock".
func (c Cause) Words(f Facts) string { return causes[c].words(f) }

func fixed(phrase string) func(Facts) string {
	return func(Facts) string { return phrase }
}

// with returns lead and subject together, or "" if subject is empty.
func with(lead, subject string) string {
	if subject == "" {
		return ""
	}
	return lead + subject
}

func (f Facts) peer() string {
	if f.Culprit == "" {
		return cmp.Or(f.Resource, "a peer")
	}
	return f.Culprit + with(" at ", f.Resource)
}

// calls is the number of calls, or else a word for it.
func (f Facts) calls(unknown string) string {
	if f.Calls == 0 {
		return unknown
	}
	return strconv.Itoa(f.Calls)
}

func poolWords(f Facts) string {
	waited := "waited for a pooled connection" + with(" to ", f.Resource)
	if f.CulpritTrace != [16]byte{} {
		return waited + ", held by trace " + hex.EncodeToString(f.CulpritTrace[:])
	}
	return waited + ", held by another request"
}

func (f Facts) behindIO() string { return with(", behind the I/O of ", f.Culprit) }

func syscallWords(f Facts) string {
	var count int64
	var costliest string
	if f.Own != nil {
		count, costliest = f.Own.Syscalls()
	}
	switch {
	case costliest == "":
		return "ran in syscalls"
	case count > 1:
		return fmt.Sprintf("made %d syscalls, with most time in %s", count, costliest)
	}
	return "ran in " + costliest
}

func syncWords(f Facts) string {
	call := cmp.Or(f.Syscall, "a sync")
	if f.Own == nil {
		return "was in " + call + with(" on ", f.Resource) + f.behindIO()
	}
	return "waited for " + call + " to reach the disk" + with(", on ", f.Resource) + f.behindIO()
}

func faultWords(f Facts) string {
	took := "took page faults"
	if f.Own != nil {
		took = fmt.Sprintf("took %d page faults", f.Own.PageFaults())
	}
	return took + with(", reading from ", f.Resource) + f.behindIO()
}

func schedulerWords(f Facts) string {
	if f.CulpritTrace != [16]byte{} {
		return "was ready, while the event loop worked for trace " + hex.EncodeToString(f.CulpritTrace[:])
	}
	return "was ready, while the runtime ran other work"
}

func sleepWords(f Facts) string {
	switch {
	case f.Calls > 1:
		return "paused between " + f.calls("") + " calls to " + f.peer()
	case f.Brief: // it may have been either of the two below
		return "waited for a timer of its own"
	case f.Syscall == "futex":
		return "waited on a lock or a condition until its own timeout ran out"
	}
	return "slept on a timer of its own"
}
