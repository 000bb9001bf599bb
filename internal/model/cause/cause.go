package cause

import (
	"fmt"
	"strings"
)

// Cause is why time was spent.
type Cause uint8

// causeRow is one cause in the table. The methods of [Cause] and the fields of [Description] explain the columns.
type causeRow struct {
	name      string
	state     stateColumn
	follow    Follow
	inRuntime InRuntime

	mayBeIdle, awaitsSpan, awaitsExit, namesSyscall, alerts answer

	title, shade, evidence, culprit string
	words                           func(Facts) string
}

// answer is a boolean column that cannot be left out.
type answer uint8

const (
	no answer = iota + 1
	yes
)

// none fills a column of text that is empty on purpose.
const none = "-"

func optional(text string) string {
	if text == none {
		return ""
	}
	return text
}

// stateColumn is a State that cannot be left out. A bare State could, since its zero is User.
type stateColumn struct {
	State
	isSet bool
}

func in(s State) stateColumn { return stateColumn{s, true} }

// Follow is how a chain goes on from a wait.
type Follow uint8

// The ways to follow a wait.
const (
	// EndChain follows nobody. A culprit that the cause's rule named stays.
	EndChain Follow = iota + 1
	// ToWaker follows the task that ended the wait.
	ToWaker
	// ToPeer follows the task at the other end of a local socket.
	ToPeer
	// ToEventLoop follows the thread of the event loop that ran other work.
	ToEventLoop
	// ToHolders follows the requests that held a pooled connection.
	ToHolders
	// ToWorker follows the worker thread that was busy with others.
	ToWorker
	// BlamePeer ends the chain, and names the task at the other end of a local socket.
	BlamePeer
	// BlameDiskUser ends the chain, and names the process that flooded the block device.
	BlameDiskUser
	// BlameQuotaUser ends the chain, and names the task that spent the cgroup's CPU quota.
	BlameQuotaUser
)

// InRuntime is what a cause means in a garbage collector or an event loop for which a span waits.
// The runtime's own work is what that wait says already, so it makes no further link in the chain.
type InRuntime uint8

// The meanings of a cause in a runtime.
const (
	// HoldsUp delayed the runtime itself, and is a further link.
	HoldsUp InRuntime = iota + 1
	// OwnWork is never a further link.
	OwnWork
	// OwnWorkOnCPU is a further link only where the thread was blocked.
	OwnWorkOnCPU
	// OwnWorkAmongSiblings is a further link only where the culprit is another process.
	OwnWorkAmongSiblings
)

func (c Cause) String() string { return causes[c].name }

// State is the state under which the cause is shown, and that of a thread that is blocked for it.
// A rule may book some of a cause's time under another state, such as the CPU time of an fsync under
// System, so a cause needs no state of its own.
func (c Cause) State() State { return causes[c].state.State }

// Follow says how a chain goes on from a wait for the cause.
func (c Cause) Follow() Follow { return causes[c].follow }

// InRuntime says what the cause means in a garbage collector or an event loop.
func (c Cause) InRuntime() InRuntime { return causes[c].inRuntime }

// MayBeIdle reports whether a thread with nothing to do waits for the cause too. Only a span
// can tell that such a wait held anything up, so a long one alone makes no kernel event.
func (c Cause) MayBeIdle() bool { return causes[c].mayBeIdle == yes }

// AwaitsSpan reports whether a wait for the cause may be a wait for the work of a child span,
// whose verdict then continues the chain.
func (c Cause) AwaitsSpan() bool { return causes[c].awaitsSpan == yes }

// AwaitsExit reports whether a wait for the cause may be a wait for a thread or a process to exit.
// Of several such waits in a row, the chain follows the task that exited last.
func (c Cause) AwaitsExit() bool { return causes[c].awaitsExit == yes }

// NamesSyscall reports whether the name of a kernel child span has the syscall after the cause, as in "disk.sync fsync".
func (c Cause) NamesSyscall() bool { return causes[c].namesSyscall == yes }

// Alerts reports whether the alert rules count time that is lost to the cause.
func (c Cause) Alerts() bool { return causes[c].alerts == yes }

// Description is how the docs and the dashboard present a cause.
type Description struct {
	// Title heads a verdict in the dashboard.
	Title string
	// Shade is mixed into the state's colour by CSS's color-mix, as in "black 25%". It may be empty.
	Shade string
	// Evidence says in Markdown when the cause is given, and Culprit who is blamed, if anybody.
	Evidence, Culprit string
}

// Description returns the cause's texts for the docs and the dashboard.
func (c Cause) Description() Description {
	row := &causes[c]
	return Description{Title: row.title, Shade: optional(row.shade), Evidence: row.evidence, Culprit: optional(row.culprit)}
}

var causeByName = func() map[string]Cause {
	byName := make(map[string]Cause, Causes)
	for c := range Cause(Causes) {
		byName[c.String()] = c
	}
	return byName
}()

// Named returns the cause of a name, or Unknown and false if there is none.
func Named(name string) (_ Cause, ok bool) {
	c, ok := causeByName[name]
	return c, ok
}

// Check returns an error that lists the causes, unless name is one. It keeps a misspelt
// cause from passing for one that never happens.
func Check(name string) error {
	if _, ok := Named(name); ok {
		return nil
	}
	var names []string
	for c := range Cause(Causes) {
		names = append(names, c.String())
	}
	return fmt.Errorf("%.80q is no cause; they are %s", name, strings.Join(names, ", "))
}
