package golang

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

// Tolerances of sightings.
const (
	// sightingTolerance is how far a sighting's stretch can miss the moment at which the goroutine
	// ran. A stretch is that inexact when a probe on another thread finds the goroutine in a run queue.
	sightingTolerance = 100 * time.Microsecond
	// maxPass is the longest stretch in which a goroutine can come and go unseen. The probes check
	// on a queued goroutine at scheduler ticks, which are at most 10 ms apart; this allows for one missed.
	maxPass = 20 * time.Millisecond
	// maxPreamble is how long a handler's goroutine lives before its span begins: it reads and parses the request. Fitted.
	maxPreamble = 5 * time.Millisecond
	// maxEpilogue is how long it lives after its span ends: it only returns. Fitted.
	maxEpilogue = 500 * time.Microsecond
	// maxFirstSightingDelay is how long after its span began a new goroutine may first be seen. It
	// can inherit its creator's spent time slice, and be preempted at once. Fitted.
	maxFirstSightingDelay = time.Millisecond
	// maxWakeUpDelay is how long after its timer is due a goroutine opens or closes a span. The runtime
	// sleeps for timers in epoll, whose timeout counts whole milliseconds.
	maxWakeUpDelay = 2500 * time.Microsecond
	// maxResumeTime is how long the runtime takes to run a goroutine, once a thread of an idle process wakes. Fitted.
	maxResumeTime = 4 * time.Millisecond
	// maxRetryDelay is how soon a goroutine that the poller has woken repeats its read, which is the first thing that it does.
	maxRetryDelay = 100 * time.Microsecond
	// maxParkDelay is how long before it parks a goroutine hands its request to the one that sends it. Fitted.
	maxParkDelay = lane.HandOff / 4

	// stackGrowths is how many unseen runs are put down to a growing stack, which counts as a switch too.
	stackGrowths = 1
	// maxRunsToExit is the same for a goroutine that has exited, and so no longer says why it last parked. Fitted.
	maxRunsToExit = 3
	// maxParksInCall is how often a call through net/http or gRPC parks unseen: for a connection, for
	// the response's header and for its body, and once for a growing stack.
	maxParksInCall = 4

	// minChannelWait is the shortest wait on a channel that is looked into. A shorter one is only a hand-off.
	minChannelWait = lane.HandOff / 2
	// minGCDelay is the shortest time in the run queue for which the ticks are searched for a collection.
	// The kernel ticks at most once a millisecond.
	minGCDelay = time.Millisecond
	// tickerJitter is the share of its period by which a ticker's next wait may differ from the last.
	// A wait is the period less the work done for the tick. Fitted.
	tickerJitter = 0.25
	// minAbsenceShare is how much of a span one reason for parking must cover to stand for the goroutine. Fitted.
	minAbsenceShare = 0.75
)

// Factors for the odds that a goroutine ran a span. All are fitted.
const (
	// usualSightings is how often a handler is seen during its span. A goroutine with so many has half
	// the odds of one with none, and one that serves all requests has far more.
	usualSightings = 4
	// nearMissOdds are for a goroutine that was only seen near an end of the span.
	nearMissOdds = 0.1
	// wokeAtStartOdds are for one whose timer woke it, unseen, as the span began.
	wokeAtStartOdds = 2
	// wokeAtEndOdds are for one whose sleep or timeout was over just before the span ended.
	wokeAtEndOdds = 10
	// handlerLifeOdds are for one that was born with a server span, and again if it exited with it.
	handlerLifeOdds = 6
	// innerLifeOdds are the same for other spans, which may as well have started the goroutine and awaited it.
	innerLifeOdds = 2
	// lockedCallerOdds are for one that waited on a lock throughout a client span. More likely it awaited the caller.
	lockedCallerOdds = 0.05

	// missedExitOdds are added to those of a missed goroutine for each that exited with the span, and was never seen before.
	missedExitOdds = 0.16
	// missedOddsPerCandidate are added for each goroutine seen at an end of the span: the more ran, the more were missed.
	missedOddsPerCandidate = 0.002
	// missedOddsWithoutQueues are added while the probes do not read the run queues, and so miss each goroutine that makes no socket call.
	missedOddsWithoutQueues = 0.08
)

// Rules for the time in which a goroutine is off its thread.
var (
	// It was parked when the probes found the process, and its arrival shows that its sleep or its read just ended.
	parkedBeforeFollowed = rule.New("golang.parked_before_followed", 0.1)

	// It slept until the time that its own timer was set to.
	sleptUntilDue = rule.New("golang.slept_until_due", 0.01)
	// It parked to sleep, in a Go before 1.23, whose goroutines do not say until when.
	sleptWithoutDue = rule.New("golang.slept_without_due", 0.15)
	// Its sleep was over, and it had no thread yet.
	queuedAfterSleep = rule.New("golang.queued_after_sleep", 0.03)

	// It parked in the poller, on a socket that is known.
	awaitedSocket = rule.New("golang.awaited_socket", 0.02)
	// It parked in the poller while the socket probes were off. The poller also serves pipes and terminals.
	awaitedPoller = rule.New("golang.awaited_poller", 0.25)
	// The bytes for its read had arrived, and it had no thread yet.
	queuedAfterRead = rule.New("golang.queued_after_read", 0.03)

	// It was preempted, or yielded.
	preempted = rule.New("golang.preempted", 0.05)
	// It parked for a lock or the garbage collector. Nothing shows how much of the end it spent in the run queue.
	parkedToArrival = rule.New("golang.parked_to_arrival", 0.06)

	// Another goroutine was seen to make it ready.
	awaitedReadier = rule.New("golang.awaited_readier", 0.05)
	// It took over the thread of the only goroutine that exited just then, which presumably woke it.
	awaitedExiting = rule.New("golang.awaited_exiting", 0.15)
	// It had been made ready, and had no thread yet.
	queuedAfterReadier = rule.New("golang.queued_after_readier", 0.05)
	// A ticker woke it at intervals, during a longer wait that another goroutine ended.
	tickedWhileAwaiting = rule.New("golang.ticked_while_awaiting", 0.15)

	// It waited on channels until a timer among them was due.
	selectTimedOut = rule.New("golang.select_timed_out", 0.05)
	// It waited on channels until the deadline of a context among them.
	deadlinePassed = rule.New("golang.deadline_passed", 0.05)
	// It was waiting to send to a full channel when its time ran out, and only one goroutine can have been the next to take from that.
	awaitedNextTaker = rule.New("golang.awaited_next_taker", 0.12)
	// The same, but nothing was seen to be taken. Only one other goroutine was at work, and that had just begun.
	awaitedOnlyOther = rule.New("golang.awaited_only_other", 0.25)
	// It waited for a token in a client span, and so had yet to send its request.
	awaitedStream = rule.ForCause("golang.awaited_stream", cause.LockPool, 0.05)
	// It waited on channels, and nothing shows for what.
	awaitedChannels = rule.New("golang.awaited_channels", 0.02)
	// Its timer had fired, and it had no thread yet.
	queuedAfterTimeout = rule.New("golang.queued_after_timeout", 0.05)
	// A request was sent as it parked on a channel, and the answer was read as it came back.
	awaitedExchange = rule.New("golang.awaited_exchange", 0.05)
	// It woke a goroutine that then sent a request, and it awaited signals as a call on HTTP/2 does. No answer came.
	awaitedUnanswered = rule.New("golang.awaited_unanswered", 0.08)
	// An answer had arrived, and was passing through the goroutines that read it.
	queuedAfterExchange = rule.New("golang.queued_after_exchange", 0.08)
)
