package v8_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	v8 "github.com/underspan/underspan/internal/causal/runtimes/v8"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func TestALongWaitAfterATickInTheCollectorIsPartOfTheCollection(t *testing.T) {
	idle := tt.Wait{Syscall: "epoll_wait", Kind: record.Socket}
	for name, c := range map[string]struct {
		between func(*tt.Thread)
		want    cause.Cause
	}{
		"the loop was preempted in between": {func(th *tt.Thread) { th.Wait(30*ms, tt.Wait{Flags: record.Preempted, Queued: 30 * ms}).Run(4 * ms) }, cause.RuntimeGC},
		"it ran for long in between":        {func(th *tt.Thread) { th.Run(30 * ms) }, cause.LockFutex},
		"it was idle in between":            {func(th *tt.Thread) { th.Wait(ms, idle).Run(ms) }, cause.LockFutex},
	} {
		b := tt.New()
		loop := b.Thread(10, 10).Wait(ms, idle).Work(2*ms, tt.Work{Tick: true, InGC: true})
		c.between(loop)
		loop.Wait(170*ms, tt.Wait{Syscall: "futex", Kind: record.Futex})
		thread := b.Timeline(time.Second).Thread(10, 10, tt.At(100*ms))
		list := thread.Slices()
		wait := runtimes.FutexWait{Wait: record.Wait{Record: list.At(list.Len() - 1)}, Thread: thread, Rule: rule.ForCause("futex", cause.LockFutex, 0)}
		v8.Runtime{}.RefineFutexWait(&wait)
		assert.Equal(t, c.want, wait.Rule.Cause(), name)
	}
}
