package eventloop

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
)

// Tolerances.
const (
	// maxSingleTurn is the longest span that is taken to lie in one turn, if it neither polls nor overlaps another trace. Fitted.
	maxSingleTurn = time.Millisecond
	// recentWaits is how many of a thread's last waits are searched for one in epoll. A loop also
	// blocks on page faults, files and locks between its polls. Fitted.
	recentWaits = 8

	// maxPollReturn is how soon after a sleep in epoll the call returns. A poll recorded that soon is the same call.
	maxPollReturn = 30 * time.Microsecond
	// maxMarkLag is how long after its turn a mark can lie: the slack of two coarse clocks.
	maxMarkLag = 2 * time.Millisecond
	// timerRounding is how far a sleep's timeout can miss its timer. A loop rounds the timeout up to a
	// millisecond, from a clock that it read up to a millisecond earlier.
	timerRounding = 2 * time.Millisecond
	// maxTickPeriod is the period of the monitor of the loop's delay that Node's stock instrumentation starts, and minTicks how many of them make a long wait.
	maxTickPeriod, minTicks = 10 * time.Millisecond, 4
	// maxReadTime is how long a read of a socket takes. One that a scheduler tick cuts is counted in one run, and recorded in the next.
	maxReadTime = 50 * time.Microsecond
	// minSleepWithWaker is the shortest sleep in epoll for which the probes name a waker (bpf/waker.h).
	minSleepWithWaker = 500 * time.Microsecond

	// maxParseTime is how long before its span begins a request is read from its socket. Fitted.
	maxParseTime = 5 * time.Millisecond
	// maxReplyOffset is how far from the span's end the response is first written. Fitted.
	maxReplyOffset = time.Millisecond

	// maxHousekeeping is the longest unclaimed turn that counts as the loop's own overhead, and so delays a ready request. Fitted.
	maxHousekeeping = time.Millisecond
	// minUnclaimedWork is the shortest unclaimed turn that may be the request's own work between two waits. Fitted.
	minUnclaimedWork = 500 * time.Microsecond

	// maxPollsAfterYield is how many polls pass before a request that only yielded runs again: the
	// rest of this round of the loop, and the next.
	maxPollsAfterYield = 2
	// maxPollsAfterTimer is the same after a timer. In asyncio the timer completes a future, which takes one more round.
	maxPollsAfterTimer = 3
	// maxLateShare is how much of a suspension may follow a timer that is not known to be the
	// request's, and still count as waiting for the loop. Fitted.
	maxLateShare = 0.1
	// minBusyShare is how much of a sleep a worker must have been busy, for the sleep to be a wait for it. Fitted.
	minBusyShare = 0.9
	// minLastSleepShare is how much of a wait a peer's last sleep must cover, to speak for the sleeps before it. Fitted.
	minLastSleepShare = 0.05
)

// Rules for whose a turn is.
var (
	// The boundaries at both ends of the turn claim it for the request.
	turnClaimedTwice = rule.New("eventloop.turn_claimed_twice", 0.03)
	// Only one of them does. Work for another request can come before or after with no boundary between.
	turnClaimedOnce = rule.New("eventloop.turn_claimed_once", 0.15)
)

// Rules for what a suspended request awaited.
var (
	// It had sent on a socket, and the answer arrived during the suspension.
	callAnswered = rule.New("eventloop.call_answered", 0.03)
	// That answer had arrived, and the loop had not read it yet.
	readyAfterAnswer = rule.New("eventloop.ready_after_answer", 0.05)
	// It had sent on a socket, and no answer came. It gave up, or never wanted one.
	callUnanswered = rule.New("eventloop.call_unanswered", 0.3)
	// A call that no request is known to have made was answered just before the request resumed.
	unclaimedCallAnswered = rule.New("eventloop.unclaimed_call_answered", 0.2)
	// That answer had arrived, and the loop worked for others.
	readyAfterUnclaimedCall = rule.New("eventloop.ready_after_unclaimed_call", 0.3)
	// Such a call got no answer, the request was alone on the loop, and a timer resumed it.
	unclaimedCallTimedOut = rule.New("eventloop.unclaimed_call_timed_out", 0.35)

	// A timer ended the loop's last sleep, and the loop read nothing else that could have resumed the request.
	awaitedTimer = rule.New("eventloop.awaited_timer", 0.1)
	// That timer was due, and the loop worked for others.
	readyAfterTimer = rule.New("eventloop.ready_after_timer", 0.2)
	// The loop never slept, and came back to the request within a round. It presumably only yielded.
	readyAfterYield = rule.New("eventloop.ready_after_yield", 0.4)
	// The request was alone on the loop, and a worker or a child ended the loop's sleep.
	awaitedWorker = rule.New("eventloop.awaited_worker", 0.1)
)

// Rules for a loop that another actor waited for.
var (
	// It served several clients, and the turns of the waiter's request could not be found.
	peerBusyForAnyone = rule.New("eventloop.peer_busy_for_anyone", 0.3)
	// A timer woke it at intervals, during a longer wait that something else ended.
	peerTickedWhileAwaiting = rule.New("eventloop.peer_ticked_while_awaiting", 0.2)
)
