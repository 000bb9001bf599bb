package sampler

import (
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/model/profile"
)

// idleFrames lists, by runtime, parts of the stacks in which threads wait for work. A pool's
// threads do that all day, and would bury the waits that delay a request.
var idleFrames = map[string][]string{
	"": {"inet_csk_accept_[k]", "unix_accept_[k]", "sigtimedwait_[k]", "sigsuspend_[k]"},
	symbols.Go: {
		"internal/poll.(*FD).Accept", "os/signal.signal_recv", "batchSpanProcessor).processQueue;runtime.",
		"net/http.(*conn).serve;bufio.", "net/http.(*conn).readRequest", "net/http.(*connReader).backgroundRead", "net/http.(*persistConn).readLoop",
		"net/http.(*persistConn).writeLoop;runtime.", "(*controlBuffer).get", "Framer).ReadFrame", "transport.(*http2Server).keepalive",
		"database/sql.(*DB).connectionOpener;runtime.", "database/sql.(*DB).connectionCleaner;runtime.",
	},
	symbols.JVM:    {"ThreadPoolExecutor.getTask", "ForkJoinPool.awaitWork", "ReferenceQueue.remove", "JVM_WaitForReferencePendingList", "TimerThread.mainLoop"},
	symbols.Node:   {"PlatformWorkerThread", "uv_cond_wait", "uv_sem_wait"},
	symbols.Python: {"/concurrent/futures/thread.py;_queue_SimpleQueue_get", "py::BatchProcessor.worker:", "py::BatchSpanProcessor.worker:", "Selector.select:"},
	symbols.DotNet: {"LowLevelLifoSemaphore", "GateThread", "TimerQueue::TimerThread"},
}

// isIdle reports whether a sampled wait is only for work to come. compiled says whether its stack
// has JIT-compiled code.
func isIdle(s *profile.Sample, compiled bool) bool {
	runtime := s.Process.Runtime
	switch {
	case (runtime == symbols.JVM || runtime == symbols.DotNet) && !compiled && len(s.Stack) > 0 && s.Stack[0] != symbols.Truncated:
		return true // a thread of the runtime's own
	case runtime == symbols.Go && !slices.ContainsFunc(s.Stack, isProgramsOwn):
		return true
	}
	stack := strings.Join(s.Stack, ";")
	holds := func(part string) bool { return strings.Contains(stack, part) }
	return slices.ContainsFunc(idleFrames[""], holds) || slices.ContainsFunc(idleFrames[runtime], holds)
}

func isProgramsOwn(name string) bool {
	return !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/runtime/") && !strings.HasSuffix(name, profile.Kernel) && name != symbols.Truncated
}
