package hotspot

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

const (
	// maxThreadName is how many bytes of a thread's name the kernel keeps: TASK_COMM_LEN, less the NUL.
	maxThreadName = 15
	// minVisit is how long a virtual thread has run when it makes a socket call: mounting it takes that long. Fitted.
	minVisit = 20 * time.Microsecond
	// ownThreadOdds are those of a thread that runs no Java code. They are above 0 because a
	// program can give its threads any name. Fitted.
	ownThreadOdds = 0.002
	// namedThreadOdds are those of a thread whose name is the span's thread.name. The threads of
	// one pool often share their first 15 bytes, so the name is no proof. Fitted.
	namedThreadOdds = 30
)

// A thread that stops the world, or frees memory, ended the wait.
var gcPause = rule.ForCause("hotspot.gc_pause", cause.RuntimeGC, 0.08)
