package delivery

import (
	"sync/atomic"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A scope with fewer than minNotedSpans spans is searched sooner than it is noted and looked up.
const minNotedSpans, notedScopes = 32, 1024

// Unchanged remembers the latest scopes that left causal as they came, so that a splitter need not search their
// spans for additions. A scope that it has forgotten, or that a later processor has regrouped, is searched.
// Its zero value is ready, a nil one knows no scope, and it is safe for concurrent use.
type Unchanged struct {
	// A slot has a scope's key, with hasChanged set if any copy of that scope has gained anything.
	slots [notedScopes]atomic.Uint64
}

const hasChanged = 1

// find returns the slot and the key of a scope, which is known by its length and its two ends.
func (u *Unchanged) find(spans ptrace.SpanSlice) (*atomic.Uint64, uint64) {
	sum := addToFingerprint(addToFingerprint(uint64(spans.Len()), spans.At(0)), spans.At(spans.Len()-1))
	return &u.slots[sum%notedScopes], sum &^ hasChanged
}

// Note takes a resource that leaves causal, and whether any of its spans has a verdict or the sample's states.
func (u *Unchanged) Note(resource ptrace.ResourceSpans, gained bool) {
	for _, scope := range resource.ScopeSpans().All() {
		if scope.Spans().Len() < minNotedSpans {
			continue
		}
		slot, key := u.find(scope.Spans())
		if gained {
			slot.Store(key | hasChanged)
		} else if old := slot.Load(); old != key|hasChanged {
			slot.CompareAndSwap(old, key)
		}
	}
}

func (u *Unchanged) has(scope ptrace.ScopeSpans) bool {
	if u == nil || scope.Spans().Len() < minNotedSpans {
		return false
	}
	slot, key := u.find(scope.Spans())
	return slot.Load() == key
}
