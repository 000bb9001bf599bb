package stacks

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// Fault is a known reason for a span's time.
type Fault string

// The faults.
const (
	SlowSQL         Fault = "slow SQL"
	BehindPgBouncer Fault = "slow SQL behind PgBouncer"
	RowLock         Fault = "row lock"
	Pool            Fault = "pool"
	RoundTrips      Fault = "round trips"
	SlowUpstream    Fault = "slow upstream"
	BehindNginx     Fault = "slow upstream behind nginx"
	BehindHAProxy   Fault = "slow upstream behind HAProxy"
	Compute         Fault = "computing"
	BlockedLoop     Fault = "blocked loop"
	Offload         Fault = "offloaded work"
	OffloadQueue    Fault = "queue of the worker pool"
	ServerQueue     Fault = "queue of the server"
	SlowDNS         Fault = "slow DNS"
	Collection      Fault = "collection"
	Pause           Fault = "pause"
)

// Class is how good a verdict is. The better class is the lower.
type Class int

// The classes.
const (
	// Right names the real cause and party.
	Right Class = iota
	// Shallow is true, but stops early or names no party.
	Shallow
	// Unknown names no cause.
	Unknown
	// Wrong has a false cause on its chain, or a false party.
	Wrong
	classes
)

func (c Class) String() string { return [...]string{"right", "shallow", "unknown", "wrong"}[c] }

// facts are what is known of a span, beside its fault.
type facts struct {
	stack Stack
	// timedOut says that its request ended by a timeout, and othersTimeOut that requests around it do.
	timedOut, othersTimeOut bool
	// before is how long its request waited before the span began.
	before time.Duration
	// culprits are the traces that held the pool or the loop while it waited.
	culprits []string
}

// answer says which verdicts are true of a fault.
type answer struct {
	// right and shallow are patterns of chains, in which a space follows each cause.
	right, shallow string
	// sleeper is the only party of which a chain may say that it slept.
	sleeper string
	// party must be named for the verdict to be right, unless it is empty.
	party string
	// passed are the other parties on the way, at which a true chain may stop.
	passed []string
	// namesTrace says that a culprit's trace must be among the facts' culprits, and needsTrace that there must be one.
	namesTrace, needsTrace bool
}

// These are parts of patterns.
const (
	// handOff is a wait for another thread of the service, which does the request's work.
	handOff = `(lock.futex )*`
	peers   = `(net.peer )+`
	onCPU   = `((cpu.user|cpu.syscall) )?`
	queued  = `(queue.worker|net.accept_queue) `
	// poolWork is what a thread of the worker pool does. Node's threads read a FIFO, and the others sleep.
	poolWork, nodePoolWork = `sleep `, `(pipe.backpressure|disk.io) `
)

func answerTo(fault Fault, f facts) answer {
	own, work, workers := "", poolWork, []string(nil)
	if f.stack.handsOff {
		own = handOff
	}
	if f.stack.Runtime == "node" {
		work, workers = nodePoolWork, []string{theGenerator}
	}
	gil := ""
	if f.stack.Runtime == "python" {
		gil = `|lock.futex (cpu.user )?`
	}
	switch fault {
	case SlowSQL:
		return slowPeer(own, "postgres", f)
	case BehindPgBouncer:
		return slowPeer(own, "postgres", f, "pgbouncer")
	// Many HTTP clients do their I/O on a thread of their own.
	case SlowUpstream:
		return slowPeer(handOff, "upstream", f)
	case BehindNginx:
		return slowPeer(handOff, "upstream", f, "nginx")
	case BehindHAProxy:
		return slowPeer(handOff, "upstream", f, "haproxy")
	case RowLock:
		a := answer{
			right:   own + peers + `lock.database ((lock.database|net.peer) )*(sleep )?`,
			shallow: own + `(` + peers + `((lock.futex|lock.database|net.peer) )*(sleep )?)?`,
			sleeper: "batchjob", party: "batchjob", passed: []string{"postgres", "batchjob"},
		}
		if f.timedOut {
			a.party = noParty
		}
		return a
	case Pool:
		holders := `((lock.pool|lock.futex) )*(` + peers + `(sleep )?)?`
		return answer{
			right: `lock.pool ` + holders, shallow: `lock.futex ` + holders,
			sleeper: "postgres", passed: []string{"postgres"}, namesTrace: true, needsTrace: true,
		}
	case RoundTrips:
		// Much of the time of quick queries is CPU time, at either end.
		return answer{right: `net.round_trips (net.peer )?` + onCPU, shallow: own + `((net.round_trips|net.peer) )*` + onCPU, passed: []string{"postgres"}}
	case Compute:
		return answer{right: own + `cpu.user ` + gil, shallow: own}
	case BlockedLoop:
		a := answer{right: `runtime.scheduler (cpu.user )?` + gil, namesTrace: true}
		if f.before >= minDelay {
			a.right += `|` + queued + `(runtime.scheduler )?(cpu.user )?`
		}
		return a
	case Offload:
		return answer{right: handOff + work, shallow: handOff, sleeper: theService, passed: workers}
	case OffloadQueue:
		return answer{
			right: handOff + `queue.worker ` + handOff + `(` + work + `)?`, shallow: `(lock.futex )+(` + work + `)?`,
			sleeper: theService, passed: workers,
		}
	case ServerQueue:
		return answer{right: `(` + queued + `)+` + handOff + `(sleep )?`, shallow: `(lock.futex )+(queue.worker )?(sleep )?`, sleeper: theService}
	case SlowDNS:
		return answer{right: handOff + `net.dns (net.peer )?(sleep )?`, shallow: handOff, sleeper: "nameserver", passed: []string{"nameserver"}}
	case Collection:
		held := `((lock.futex|runtime.scheduler|queue.worker|net.accept_queue) )*`
		return answer{right: held + `runtime.gc ` + onCPU, shallow: held}
	case Pause:
		return answer{right: own + `sleep `, shallow: own, sleeper: theService}
	}
	panic("the fault " + fault + " has no answer")
}

// slowPeer is the answer for a server that sleeps before it answers. A call that timed out need not be followed there.
func slowPeer(lead, server string, f facts, proxies ...string) answer {
	a := answer{right: lead + peers + `sleep `, shallow: lead + `(net.peer )*`, sleeper: server, party: server, passed: append(proxies, server)}
	if f.timedOut {
		a.right, a.party = lead+peers+`(sleep )?`, noParty
	}
	return a
}

// minDelay is the least time before a span that counts as queueing, and the least error in such a time that counts.
const minDelay = 25 * ms

// classify compares a verdict with a fault. Unless the verdict is right or unknown, it also says why.
func classify(v verdict, fault Fault, f facts) (_ Class, why string) {
	if len(v.chain) == 0 {
		return Unknown, ""
	}
	a := answerTo(fault, f)
	isDeep := fits(v.chain, a.right)
	slack := max(minDelay, f.before/4)
	isNamed := v.party != noParty
	switch {
	case !isDeep && !fits(v.chain, a.shallow):
		return Wrong, "false cause"
	case isNamed && v.party != theService && !slices.Contains(a.passed, v.party):
		return Wrong, "false party"
	case isNamed && v.root() == "sleep" && v.party != a.sleeper:
		return Wrong, "that party did not sleep"
	case a.namesTrace && v.trace != "" && !slices.Contains(f.culprits, v.trace):
		return Wrong, "false trace"
	case v.timedOut && !f.timedOut && !f.othersTimeOut:
		return Wrong, "nothing timed out"
	case fault == ServerQueue && v.queued > f.before+slack:
		return Wrong, "queued_ms is too high"
	case !isDeep:
		return Shallow, "stops early"
	case a.party != noParty && v.party != a.party:
		return Shallow, "does not name " + a.party
	case a.needsTrace && v.trace == "":
		return Shallow, "names no trace"
	case f.timedOut && !v.timedOut:
		return Shallow, "lacks timed_out"
	case fault == ServerQueue && v.queued < f.before-slack:
		return Shallow, "queued_ms is too low"
	}
	return Right, ""
}

// fits reports whether a pattern matches a whole chain.
func fits(chain []string, pattern string) bool {
	return regexp.MustCompile(`^(` + pattern + `)$`).MatchString(strings.Join(chain, " ") + " ")
}
