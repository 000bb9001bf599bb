package cpython

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
)

const (
	// switchInterval is the default of sys.getswitchinterval: how long a thread waits before it demands the GIL.
	switchInterval = 5 * time.Millisecond
	// timerSlack covers the kernel's default timer slack of 50 µs, and a late timer interrupt in a virtual machine.
	timerSlack = 400 * time.Microsecond
	// minHolderRun is how long the GIL's holder must have run meanwhile. A holder that is itself
	// preempted runs for much less than the interval. Fitted.
	minHolderRun = switchInterval / 10
)

// A futex wait timed out after the switch interval, while another thread of the process ran.
var gilWait = rule.ForCause("cpython.gil", cause.LockFutex, 0.05)
