package v8

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

// otherThreadOdds are those of a thread other than Node's main one. They are above 0 because a
// worker thread can have an SDK of its own. Fitted.
const otherThreadOdds = 0.002

// maxRunAfterTick is for how long a thread's runs are taken to go on with what a tick found it doing: a tick at 100 Hz.
const maxRunAfterTick = 10 * time.Millisecond

// V8 hands parts of a collection to helper threads, and waits for them on a futex.
var gcHelpers = rule.ForCause("v8.gc_helpers", cause.RuntimeGC, 0.08)
