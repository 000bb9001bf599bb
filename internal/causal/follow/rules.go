package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
)

// Tolerances of time.
const (
	// maxDeliveryTime is how long after a send has returned its bytes can reach a local socket.
	// Loopback delivers them in a soft interrupt, which a busy CPU defers. Fitted.
	maxDeliveryTime = 200 * time.Microsecond
	// minServedWait is the shortest wait for a peer in which that peer's own calls are looked for. Fitted.
	minServedWait = 5 * time.Millisecond
	// maxJoinPause is how long a thread runs between joining one task and joining the next. Fitted.
	maxJoinPause = time.Millisecond
	// maxRequestAge is how long after reading a request a thread is still taken to serve it. Most clients give up sooner.
	maxRequestAge = time.Minute
	// quotaPeriod is the kernel's default period of a CPU quota, which few change.
	quotaPeriod = 100 * time.Millisecond
)

// Shares, each of a duration or a count that its comment names. All are fitted.
const (
	// minFollowedShare is how much of a span a cause must have for its waits to be followed.
	minFollowedShare = 1.0 / 50
	// minTurnShare is the same for a single wait for an event loop. A busy loop makes very many short ones.
	minTurnShare = 1.0 / 256
	// minHeldUpShare is at how many sampled moments a loop must be off the CPU or collecting garbage, to be followed.
	minHeldUpShare = 0.25
	// minNamedShare is how much of a link's time a culprit or a resource must have to be named. A name for a sliver would mislead.
	minNamedShare = 0.25

	// maxFollowedShare is how much of a wait the kernel's evidence may explain, for a child span still to explain the rest.
	maxFollowedShare = 0.25
	// maxResumeShare is how soon, as a share of a child span's duration, its parent goes on if it was waiting for that child.
	maxResumeShare = 0.1

	// minTimeoutShare is how much of a wait a timeout of the awaited actor must cover to be its cause. A shorter one is a ticker.
	minTimeoutShare = 0.4
	// maxSleepParts is into how many timeouts signals may have cut one sleep.
	maxSleepParts = 2
	// minLaterWaitShare is how much of that wait a later wait must cover, to show that the timeout only interrupted it.
	minLaterWaitShare = 0.05

	// minRivalFactor is how many times the waiter's own use of a quota or a disk another's must be, to be blamed.
	minRivalFactor = 2
	// minDiskBusyShare is how much of a wait for a disk the others' requests must have been in flight.
	minDiskBusyShare = 0.5
	// maxQueuedShare is how much of a wait the waiter's request may have spent at the device, if its cgroup's limit held it back before.
	maxQueuedShare = 0.25
)

// A wait for a database's lock timed out, and just one other backend was in a writing transaction throughout.
var onlyWriter = rule.New("follow.only_writer", 0.03)
