package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

// Tolerances.
const (
	// maxWakeUpTime is how long an idle CPU takes to wake, most of all in a virtual machine. With no
	// other task in the way, that much time in the run queue is a cost of the wait that it ends. Fitted.
	maxWakeUpTime = 500 * time.Microsecond
	// maxWakeUpDelay is how soon after an interrupt's work, such as a packet's arrival, the kernel wakes the waiter. Fitted.
	maxWakeUpDelay = 200 * time.Microsecond
	// maxReadDelay is how soon after its poll has returned a thread reads what was ready. Fitted.
	maxReadDelay = time.Millisecond
	// minDelayedWait is the shortest wait on a socket that is compared with its connection's events.
	// TCP's timers count milliseconds, so none of them can explain a shorter wait.
	minDelayedWait = time.Millisecond
	// maxAckDelay is the longest that Linux delays an ACK, 200 ms, and the slack of its timer.
	maxAckDelay = 225 * time.Millisecond
	// retransmitBackoff is the factor by which TCP lengthens its timeout after each retransmit.
	retransmitBackoff = 2
	// tickReach is how far before and after it a scheduler tick stands for what its thread did: two ticks at 250 Hz.
	tickReach = 8 * time.Millisecond

	// maxRetryPause is how long a thread runs between two waits for the same lock, to test a condition. Fitted.
	maxRetryPause = 200 * time.Microsecond
	// maxRetryShare is the same as a share of the wait before. After a long wait the caches are cold, and the test is slow. Fitted.
	maxRetryShare = 1.0 / 30

	// In a storm of syscalls, most user time goes into making them: an interpreter takes longer to wrap
	// a stat than the kernel takes to do it. A run is a storm if it has minStormCalls, at most maxStormGap
	// apart on average, and the kernel has minStormShare of it. Fitted.
	minStormCalls = 8
	maxStormGap   = 20 * time.Microsecond
	minStormShare = 0.2
	// usualStormShare is the kernel's share of an interpreter's storm. Fitted.
	usualStormShare = 0.35
	// minCalmDeviations is by how many standard deviations the ticks' share must lie under usualStormShare
	// to rule out a storm. One storm in a hundred is sampled that far off.
	minCalmDeviations = 2.33
	// maxTickPeriod is the time between two ticks at 100 Hz, the lowest rate that kernels are built with.
	maxTickPeriod = 10 * time.Millisecond
	// A thread storms around a span if minStormTicks within stormReach of it, each after a run of
	// minStormRun, found it in a syscall. Fitted.
	minStormTicks = 2
	stormReach    = 250 * time.Millisecond
	minStormRun   = 900 * time.Microsecond
	// reclaimReach is how near to a read its thread reclaims, if the read is for want of memory. Fitted.
	reclaimReach = time.Second
	// minUnexplainedQueueFactor is how many times its span a wait before the span must last, to count although it has no cause. Fitted.
	minUnexplainedQueueFactor = 3

	// minChildPolls is the fewest sleeps that are taken for polling a child, where the calls between them are not on record.
	minChildPolls = 3
	// majorFaultCost is the CPU time of a major fault, which finds a page, starts a read and switches twice.
	// Time in faults is otherwise sampled by ticks, which runs that each end in such a fault are too short to meet. Fitted.
	majorFaultCost = 30 * time.Microsecond
)

// Rules that go by how a thread stopped running, whatever its syscall.
var (
	// The scheduler marked it as throttled.
	throttled = rule.ForCause("account.throttled", cause.CPUThrottled, 0)
	// A signal, a debugger or the freezer stopped it.
	stopped = rule.ForCause("account.stopped", cause.ProcessStopped, 0)
	// It blocked inside the kernel's slow path for a lock.
	kernelLock = rule.ForCause("account.kernel_lock", cause.LockKernel, 0)
	// It is a database's backend, whose own wait event names a lock.
	databaseLock = rule.ForCause("account.database_lock", cause.LockDatabase, 0)
	// It is a backend in a transaction, which had answered its client and set no timeout.
	idleInTransaction = rule.ForCause("account.idle_in_transaction", cause.NetPeer, 0.02)
	// It blocked while reclaiming memory.
	reclaim = rule.ForCause("account.reclaim", cause.MemoryReclaim, 0.05)
	// It blocked on I/O outside any syscall, which only a page fault does.
	faultOnIO = rule.ForCause("account.fault_on_io", cause.MemoryFault, 0)
	// It blocked outside any syscall, and not on I/O.
	fault = rule.ForCause("account.fault", cause.MemoryFault, 0.15)
)

// Rules that go by the class of the syscall in which a thread blocked.
var (
	// It was in fsync or its kin.
	syncCall = rule.ForCause("account.sync_call", cause.DiskSync, 0)
	// It was in nanosleep or its kin.
	sleepCall = rule.ForCause("account.sleep_call", cause.Sleep, 0)
	// It was in flock, or in fcntl for a lock.
	fileLockCall = rule.ForCause("account.file_lock_call", cause.LockFile, 0)
	// It slept directly after it had failed to get a file lock, as SQLite's busy handler does.
	polledFileLock = rule.ForCause("account.polled_file_lock", cause.LockFile, 0.05)
	// It waited for I/O in a call on a futex or on memory, so it touched a page that was not there.
	faultInCall = rule.ForCause("account.fault_in_call", cause.MemoryFault, 0.1)
	// It could not be interrupted in a call on memory, so it awaited the lock of its address space.
	addressSpaceLock = rule.ForCause("account.address_space_lock", cause.LockKernel, 0.15)

	// A task woke it from a futex.
	futexWoken = rule.ForCause("account.futex_woken", cause.LockFutex, 0)
	// Its wait on a futex has no wake-up on record. The probe was missed, and it may have been a timer.
	futexUnwoken = rule.ForCause("account.futex_unwoken", cause.LockFutex, 0.55)
	// Its wait on a futex timed out. It slept that way, or gave up on a lock.
	futexTimedOut = rule.ForCause("account.futex_timed_out", cause.Sleep, 0.25)
	// The same, in a runtime that does not sleep that way. What it gave up on is not known.
	futexGivenUp = rule.ForCause("account.futex_given_up", cause.Unknown, 0)
	// It went back to the same futex after each timeout, until a task woke it.
	futexRetried = rule.ForCause("account.futex_retried", cause.LockFutex, 0.05)

	// It was in wait or vfork.
	childCall = rule.ForCause("account.child_call", cause.ProcessChild, 0)
	// It could not be interrupted in such a call, and no task woke it. The fork itself may have blocked.
	childCallUnwoken = rule.ForCause("account.child_call_unwoken", cause.ProcessChild, 0.3)
	// It slept between two calls that ask whether a child has ended.
	childPolled = rule.ForCause("account.child_polled", cause.ProcessChild, 0.1)
	// It slept again and again while a child ran, and no more once that child had ended.
	childOutwaited = rule.ForCause("account.child_outwaited", cause.ProcessChild, 0.2)
	// Its child woke it, by exiting or by writing to a socket.
	childSignalled = rule.ForCause("account.child_signalled", cause.ProcessChild, 0.1)
	// Another task woke it by a signal, an eventfd or a socket pair, as PostgreSQL's latches do.
	taskSignalled = rule.ForCause("account.task_signalled", cause.LockFutex, 0.15)

	// It was in connect, or polled a socket that was connecting.
	connecting = rule.ForCause("account.connecting", cause.NetConnect, 0)
	// It was in the connect of a Unix socket, which blocks only for a full accept queue.
	unixConnect = rule.ForCause("account.unix_connect", cause.NetAcceptQueue, 0)
	// It was in accept, and so awaited a client.
	acceptCall = rule.ForCause("account.accept_call", cause.NetPeer, 0.1)

	// It waited for I/O in a call on a path or a descriptor.
	diskIO = rule.ForCause("account.disk_io", cause.DiskIO, 0)
	// It could not be interrupted in a call on a path, and was not marked as waiting for I/O.
	pathBlocked = rule.ForCause("account.path_blocked", cause.DiskIO, 0.3)
	// It waited for I/O in io_uring, or in a call that the table of syscalls does not have.
	otherIO = rule.ForCause("account.other_io", cause.DiskIO, 0.1)
	// A timer ended its wait in a call that the table does not have.
	otherTimedOut = rule.ForCause("account.other_timed_out", cause.Sleep, 0.2)
)

// Rules for a read or a write that blocked, by the kind of its descriptor.
var (
	// It wrote to a file that is open with O_SYNC or O_DSYNC.
	syncWrite = rule.ForCause("account.sync_write", cause.DiskSync, 0)
	// It blocked on a file, and not for I/O: on the journal, a remote file system, or the inode's lock.
	fileBlocked = rule.ForCause("account.file_blocked", cause.DiskIO, 0.2)
	// It blocked on a pipe.
	pipeBlocked = rule.ForCause("account.pipe_blocked", cause.PipeBackpressure, 0)
	// It could be interrupted while it spliced a file, so the other end, a pipe, blocked it.
	spliceBlocked = rule.ForCause("account.splice_blocked", cause.PipeBackpressure, 0.1)
	// It blocked writing to what is no file, pipe or socket, presumably a terminal.
	terminalBlocked = rule.ForCause("account.terminal_blocked", cause.PipeBackpressure, 0.1)
	// It waited for room in a socket, in a write or a poll.
	socketFull = rule.ForCause("account.socket_full", cause.NetBackpressure, 0.05)
	// It blocked reading a socket.
	socketRead = rule.ForCause("account.socket_read", cause.NetPeer, 0.02)
	// A timer ended its read, so the descriptor was a timerfd.
	timerRead = rule.ForCause("account.timer_read", cause.Sleep, 0.1)
)

// Rules for a wait in poll, select or epoll.
var (
	// It polled no descriptor at all.
	pollOfNothing = rule.ForCause("account.poll_of_nothing", cause.Sleep, 0)
	// It polled a pipe.
	pollOfPipe = rule.ForCause("account.poll_of_pipe", cause.PipeBackpressure, 0.1)
	// It polled a socket for bytes.
	pollOfSocket = rule.ForCause("account.poll_of_socket", cause.NetPeer, 0.05)
	// Its poll of an unknown socket, or of an unused socket pair, timed out. The timeout may be what it wanted.
	pollOfIdleSocket = rule.ForCause("account.poll_of_idle_socket", cause.NetPeer, 0.55)
	// A timer ended its wait in epoll.
	epollTimedOut = rule.ForCause("account.epoll_timed_out", cause.Sleep, 0.05)
	// Its poll of one descriptor, which is no pipe or socket, timed out.
	pollTimedOut = rule.ForCause("account.poll_timed_out", cause.Sleep, 0.25)
	// Its poll of several descriptors timed out. It may have given up on one of them.
	pollOfManyTimedOut = rule.ForCause("account.poll_of_many_timed_out", cause.Sleep, 0.55)
)

// Rules for a wait for any of several things, whose record does not say which.
var (
	// One of the thread's block requests completed as its wait for io_uring ended.
	anyEndedByBlock = rule.ForCause("account.any_ended_by_block", cause.DiskIO, 0.05)
	// The thread was connecting a socket throughout the wait.
	anyDuringConnect = rule.ForCause("account.any_during_connect", cause.NetConnect, 0.1)
	// The bytes that the thread read next arrived as the wait ended.
	anyEndedByBytes = rule.ForCause("account.any_ended_by_bytes", cause.NetPeer, 0.05)
	// The thread used the same socket before and after, so this poll only interrupted a longer wait.
	anyBetweenCalls = rule.ForCause("account.any_between_calls", cause.NetPeer, 0.1)
	// The wait timed out after a send on a stream, and no answer ever came.
	anyAfterUnansweredSend = rule.ForCause("account.any_after_unanswered_send", cause.NetPeer, 0.3)
)

// Rules that add to the doubt of a cause.
var (
	// The thread was long in the run queue with no other task named. A hypervisor need not report the time that it takes.
	queuedBehindNobody = rule.New("account.queued_behind_nobody", 0.45)
	// The probes that tell a lost packet from a slow peer, or reclaim from a page fault, were off.
	withoutFinerProbes = rule.New("account.without_finer_probes", 0.15)
	// The socket probes were off. A sleep in user space may have been a call's timeout, and a retransmit a full accept queue.
	withoutSocketProbes = rule.New("account.without_socket_probes", 0.3)
)

// Rules for time that missing probes leave with two likely causes. Their doubt is over a half, so that
// no verdict names the cause, and a chain ends before it.
var (
	// Syscalls were not counted, and the ticks do not rule out a storm of them.
	mayBeStorm = rule.New("account.may_be_storm", 0.7)
	// The lock probes were shed, and the thread could not be interrupted in a wait that was not for I/O.
	mayBeKernelLock = rule.New("account.may_be_kernel_lock", 0.7)
	// The page cache's probes were shed, and the thread read while it was short of memory.
	mayBeRefault = rule.New("account.may_be_refault", 0.7)
	// The block probes were shed, and nothing shows that bytes from a socket ended a wait for io_uring.
	mayBeBlockRequest = rule.New("account.may_be_block_request", 0.7)
)

// The time lies among many quick calls to one peer, and is a cost of making them.
var roundTrips = rule.ForCause("account.round_trips", cause.NetRoundTrips, 0.01)

// minSumShare is how much of a sum of runs and waits a lane must have, to be charged its parts in proportion. Fitted.
const minSumShare = 0.75

// Short runs and waits were summed as they aged, and one wait of each kind stands for the rest.
var summedSlices = rule.New("account.summed_slices", 0.08)
