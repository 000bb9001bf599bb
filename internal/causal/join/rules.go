package join

import "time"

// Tolerances of time.
const (
	// clockTolerance covers an SDK's clock that counts whole microseconds, and the error in the
	// measured offset between the wall clock and the kernel's.
	clockTolerance = 3 * time.Microsecond
	// maxFutureEnd is how far past the timeline's end a span may end and still be taken for real, with the
	// timeline late. The receiver sends a chunk at least once a second.
	maxFutureEnd = time.Second
	// A timeline that is less than justBehind late only awaits its next drain.
	justBehind = 250 * time.Millisecond
	// maxTransit is how long before it reaches the processor an OTLP request may have been sent over a local socket. Fitted.
	maxTransit = 100 * time.Millisecond
	// minSpanWithCalls is the shortest span whose client spans are looked up. No wait in a shorter one is worth a cause.
	minSpanWithCalls = time.Millisecond
	// minJudgedQueue is the shortest wait before a span that may be its verdict. A socket's own times count scheduler ticks. Fitted.
	minJudgedQueue = 5 * time.Millisecond
	// maxReadToSpan is how long before its span begins a thread reads a request, if nothing else ties the two. Fitted.
	maxReadToSpan = 2 * time.Millisecond
	// maxAcceptToSpan is how long before its span begins a connection is accepted, if no HTTP request
	// was seen on it. That is time for a TLS handshake with a near client. Fitted.
	maxAcceptToSpan = 10 * time.Millisecond
	// maxHandshakeCalls is how many socket calls a TLS handshake and one request take on the server's side. Fitted.
	maxHandshakeCalls = 8
	// maxQueuedToSpan is how long before its span begins a request that is never seen to be answered may have been read. Fitted.
	maxQueuedToSpan = time.Second
	// MaxQuickRequest bounds the requests of a Go server that the probes may leave out: their time unread plus their handling.
	MaxQuickRequest = 5 * time.Millisecond
	// anchorReach is how much CPU time lies between an SDK's first reading of the clocks and its span's start. Fitted.
	anchorReach = 100 * time.Microsecond
	// dutyReach is how far on either side of a moment a thread's use of the CPU is measured: the longest scheduler tick.
	dutyReach = 10 * time.Millisecond
	// thinningReach is how far from a span's ends a run may say that records were left out. A run
	// is recorded at least once a tick, and ticks are at most 10 ms apart; this allows for one missed.
	thinningReach = 20 * time.Millisecond
)

// Odds and confidences. All are fitted.
const (
	// handOverOdds are those, before any evidence, that a span ends on another thread than it began on.
	handOverOdds = 0.04
	// coarsenedTaskOdds are those that the task which ran a span is gone from a history that has been coarsened.
	coarsenedTaskOdds = 0.08
	// minDuty is the least share of the CPU that a thread is credited with, which bounds its odds.
	minDuty = 0.01
	// minShareOfOdds is the share of all odds with which a candidate is taken. Below it the span is ambiguous.
	minShareOfOdds = 0.75
	// maxConfidence is that of a join by a socket, a thread id or a traceparent.
	maxConfidence = 0.99
	// unseenStartConfidence is a factor for a span that began before the probes followed its process, so that only its end was matched.
	unseenStartConfidence = 0.85
	// relativeConfidence is a factor for a span that takes the actor of its parent or its child.
	relativeConfidence = 0.92
	// alikeConfidence is a factor for a span that takes one of several tasks that waited alike.
	alikeConfidence = 0.95
	// alikeMissedOdds are those that none of such tasks ran the span.
	alikeMissedOdds = handOverOdds / 2
	// callMismatchOdds is a factor for a task that waited as if in a call while the span has no client span, or the reverse.
	callMismatchOdds = 0.02
)

// Shares. All are fitted.
const (
	// maxSharedShare is how much of a span other traces' spans may have its thread, before the thread's time stops being the span's.
	maxSharedShare = 0.1
	// minQueueShare is how long, as a share of its span, a wait before the span must be to count in the verdict.
	minQueueShare = 0.1
	// maxLostShare is how much of a span its thread's lost records may have covered, for the rest to give the verdict.
	maxLostShare = 0.01
	// A process that ran at both ends of minWinnerPercent of the sampled spans rules out those with under minKeptPercent.
	minWinnerPercent, minKeptPercent = 90, 75
)
