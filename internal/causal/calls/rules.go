package calls

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
)

// Tolerances of time.
const (
	// minWait is the shortest wait that is looked into. A shorter one is only a hand-off between threads.
	minWait = 2 * time.Millisecond
	// maxSlack is the most by which a span's times lie before the truth.
	maxSlack = runtimes.MaxSlack
	// maxTick is the time between two scheduler ticks at 100 Hz, the lowest rate that kernels are built with. A socket's own times count ticks.
	maxTick = 10 * time.Millisecond
	// maxEpilogue is how long after its last answer a request's span ends: it only renders its response. Fitted.
	maxEpilogue = 5 * time.Millisecond
	// maxHandOver is how long a pool on a busy loop takes to pass a connection on, as httpx's does. Fitted.
	maxHandOver = 8 * time.Millisecond
	// instant is too short for two things to happen in.
	instant = time.Microsecond
	// minUnread is the shortest time that bytes lie ready for which their thread is looked into.
	minUnread = time.Millisecond
	// gilInterval is how long CPython waits for its GIL before it asks for it (sys.getswitchinterval), and maxGILError how late that timer fires.
	gilInterval, maxGILError = 5 * time.Millisecond, 500 * time.Microsecond
	// maxLockWait is how long a thread waits for a lock that is only briefly held: a little longer than for the GIL.
	maxLockWait = gilInterval + time.Millisecond
	// minSleepWithWaker is the shortest sleep in epoll for which the probes name a waker (bpf/waker.h).
	minSleepWithWaker = 500 * time.Microsecond
	// maxHold is how long a request with no answer is taken to hold its connection. The probes do not see a connection close.
	maxHold = time.Minute
	// maxQuickTrip is the longest mean time of a round trip that counts as quick: one within a region, with a simple query. Fitted.
	maxQuickTrip = 10 * time.Millisecond
	// maxTripOverhead is the longest mean time between two round trips that counts as their cost: a driver's, an ORM's and the
	// instrumentation's work, and turns of other requests that do the same. Fitted.
	maxTripOverhead = 5 * time.Millisecond
	// maxTripPause is the longest pause within one request's round trips on a connection. Fitted.
	maxTripPause = 50 * time.Millisecond
)

// Counts and shares. All are fitted.
const (
	// minWaitShare is how much of a span a wait must last to be looked into.
	minWaitShare = 0.05
	// maxResumeShare is how soon, as a share of a wait, a request goes on after the event that it waited for.
	maxResumeShare = 0.1
	// maxLagShare is how much of a client span may follow its answer, if it began with the request.
	maxLagShare = 0.25
	// minHeldShare is how much of a wait others must have held a connection, or a worker been busy. minSharedHeldShare is
	// the same where every connection to the peer was in use.
	minHeldShare, minSharedHeldShare = 0.85, 0.5
	// minPauseSamples is how many samples of a span must find a collection, for that to count.
	minPauseSamples = 3
	// minPoolSize is how many connections must have been held throughout a wait that timed out, if others to the same peer were not.
	minPoolSize = 2
	// minRivalFactor is how many times longer the holder of another connection must have kept it, to be blamed instead.
	minRivalFactor = 2
	// minSurgeFactor is how many times busier a connection must be as a request begins than just before, for those calls to be the request's.
	minSurgeFactor = 4
	// minLookupShare is how much of a wait queries to a name server must fill.
	minLookupShare = 0.25
	// minBusyShare is how much of an interval a thread must have had work, to have kept a request waiting.
	minBusyShare = 0.7
	// minTurnShare is how much of a wait for a loop one turn must have, for its trace to be named.
	minTurnShare = 0.25
	// minRoundTrips is the fewest calls in a row that count as many, and maxTripShare how much of their time one of them may have.
	minRoundTrips, maxTripShare = 20, 0.25
)

// Rules for whose an exchange is.
var (
	// Its request carries the id of the request's span, or of its trace.
	byTraceparent = rule.New("calls.by_traceparent", 0.005)
	// It was sent as a span began, and answered as the span ended.
	byTiming = rule.New("calls.by_timing", 0.01)
	// It was answered as a span ended, and fits no other span better.
	byEnd = rule.New("calls.by_end", 0.05)
	// It was sent as a client span began, and the span failed before the answer came.
	unansweredByTiming = rule.New("calls.unanswered_by_timing", 0.1)
	// It was sent as a client span began, while others were open on its connection, and that was read as the span ended.
	behindOthers = rule.New("calls.behind_others", 0.05)
	// The request was between two of its many quick exchanges.
	betweenTrips = rule.New("calls.between_trips", 0.02)
)

// Rules for a wait before a call.
var (
	// The request went on to use a connection that others had held throughout, as soon as they were done.
	handedOver = rule.ForCause("calls.handed_over", cause.LockPool, 0.02)
	// The thread or task that last used the connection woke the request.
	wokenByHolder = rule.ForCause("calls.woken_by_holder", cause.LockPool, 0.01)
	// The request failed without a call, while others held the connections to one peer throughout.
	heldThroughout = rule.ForCause("calls.held_throughout", cause.LockPool, 0.05)
	// Queries to a name server filled the wait, and then the request used a new connection, or failed.
	lookedUp = rule.ForCause("calls.looked_up", cause.NetDNS, 0.02)
)

// Rules for a wait for a thread.
var (
	// A worker finished a job as the request went on.
	workersJob = rule.New("calls.workers_job", 0.03)
	// A thread that keeps the timers of others woke as the request went on, and signalled it.
	timerThreadFired = rule.New("calls.timer_thread_fired", 0.05)
	// That worker had been busy with other jobs since the request began to wait.
	queuedForWorker = rule.ForCause("calls.queued_for_worker", cause.QueueWorker, 0.03)
	// The thread that read the request had been serving another.
	queuedBeforeSpan = rule.ForCause("calls.queued_before_span", cause.QueueWorker, 0.01)
	// The probes saw the connection leave the accept queue.
	layInAcceptQueue = rule.ForCause("calls.lay_in_accept_queue", cause.NetAcceptQueue, 0)
	// The request was its connection's first, and the thread that read it is a main thread, which accepts for itself.
	acceptedByReader = rule.ForCause("calls.accepted_by_reader", cause.NetAcceptQueue, 0.03)
	// The request's bytes were ready, and the thread that was to move them had other work.
	loopWasBusy = rule.New("calls.loop_was_busy", 0.02)
	// The process was collecting garbage meanwhile.
	collectedMeanwhile = rule.New("calls.collected_meanwhile", 0.03)
)
