package lane

import (
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// SameFutex reports whether two addresses are words of one lock.
func SameFutex(a, b record.Object) bool { return a-b+futexPairDistance <= 2*futexPairDistance }

// IsCondition reports whether a thread waits on a futex for other tasks, as shown by their having woken it there.
// The futex on which the JVM's Thread.sleep waits is used for nothing else.
func IsCondition(thread *timeline.Thread, futex record.Object) bool {
	for _, woken := range thread.WokenFutexes() {
		if woken != 0 && SameFutex(woken, futex) {
			return true
		}
	}
	return false
}
