package causalprocessor

import (
	"context"
	"math"
	"time"

	"golang.org/x/sync/semaphore"
)

// writerWeight is the whole of a timelineLock, of which each reader takes one part.
const writerWeight = math.MaxInt32

// timelineLock is a read-write lock for which a reader can stop waiting. On a crowded node a writer, or a reader
// that a writer waits for, can be kept from the CPU for longer than an SDK's queue has room.
type timelineLock struct{ parts *semaphore.Weighted }

func newTimelineLock() timelineLock { return timelineLock{semaphore.NewWeighted(writerWeight)} }

func (l timelineLock) Lock()    { _ = l.parts.Acquire(context.Background(), writerWeight) } // only a context's end fails it
func (l timelineLock) Unlock()  { l.parts.Release(writerWeight) }
func (l timelineLock) RLock()   { _ = l.parts.Acquire(context.Background(), 1) }
func (l timelineLock) RUnlock() { l.parts.Release(1) }

// rLockBefore is RLock, unless it would have to wait past a deadline or the end of ctx. It reports whether it has
// the lock, and sets a timer only if it must wait.
func (l timelineLock) rLockBefore(ctx context.Context, deadline time.Time) bool {
	if l.parts.TryAcquire(1) {
		return true
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return l.parts.Acquire(ctx, 1) == nil
}
